"""What one file may cost, and the errors for a file that can't be read."""

import signal

from msgspec import Struct
from msgspec.structs import replace

from pipelines_project.model.errors import EncryptedError, RecordError

MAX_PAGES = 20_000
MAX_NESTING = 10


class Options(Struct, frozen=True):
    content_bytes: int
    ocr: bool
    seconds: float
    memory_bytes: int
    nesting: int = 0
    """How many files enclose the file."""
    charset: str | None = None
    """As the file's content type declares it."""

    def check_size(self, content_bytes: int) -> None:
        if content_bytes > self.content_bytes:
            raise LimitError(
                f"The text is over the limit of {self.content_bytes:,} bytes. "
                "Split the file, or raise `maxContentBytes`."
            )

    def nested(self) -> Options:
        """For a file inside this one."""
        if self.nesting == MAX_NESTING:
            raise LimitError(f"Attachments nest over the limit of {MAX_NESTING} deep. Save the inner one by itself.")
        return replace(self, nesting=self.nesting + 1, charset=None)

    def restart_clock(self) -> None:
        """For parser processes only: the kernel ends one whose alarm rings, even inside native code."""
        signal.setitimer(signal.ITIMER_REAL, self.seconds)


class LimitError(RecordError):
    """Past a stated limit. In an attachment, this refuses the file that holds it."""


def damaged(cause: object) -> RecordError:
    return RecordError(f"The file is truncated or damaged ({cause}). Copy or export it again.")


def encrypted() -> RecordError:
    return EncryptedError("The file is encrypted or password-protected. Save a copy without the password.")


def only_pictures() -> RecordError:
    return RecordError("The file holds only pictures. If they are scans, save it as PDF and install the `ocr` extra.")
