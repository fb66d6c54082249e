"""The text of a mail, whichever format it was saved in."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from pipelines_project.extraction import reading
from pipelines_project.extraction.kinds import is_media
from pipelines_project.extraction.limits import LimitError, Options
from pipelines_project.model.content import Extracted, File
from pipelines_project.model.errors import EncryptedError, RecordError


class Attachment(NamedTuple):
    name: str
    read: Callable[[Options], Extracted] | None
    """None for what is only named: images, audio, video and archives."""


def sealed() -> RecordError:
    return EncryptedError("The mail is encrypted or sealed with S/MIME. Save a decrypted copy.")


def attach(file: File) -> Attachment:
    media = is_media(file.name) or (file.content_type or "").startswith(("image/", "audio/", "video/"))
    return Attachment(file.name, None if media else lambda options: reading.read(file, options))


def compose(
    headers: dict[str, str | None], body: str, attachments: Iterable[Attachment], kind: str, options: Options
) -> Extracted:
    sections = ["\n".join(f"{name}: {value}" for name, value in headers.items() if value), body.strip()]
    size = len(body)
    for attachment in attachments:
        text = _text_of(attachment, options.nested())
        options.check_size(size := size + len(text))
        sections += [f"## Attachment: {attachment.name}", text]
    return reading.extracted("\n\n".join(filter(None, sections)), kind, headers["Subject"])


def _text_of(attachment: Attachment, options: Options) -> str:
    """One locked attachment shouldn't hide its mail, so the text says what is missing."""
    if attachment.read is None:
        return ""
    try:
        result = attachment.read(options)
    except LimitError:
        raise
    except RecordError as error:
        return f"[Not read: {error}]"
    if result.unread_pages:
        return f"{result.text}\n\n[Scanned pages not read: {', '.join(map(str, result.unread_pages))}]"
    return result.text.strip()
