"""What an agent is: something that answers tasks. It sees a record's text, never its scope or ACL."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from pipelines_project.model.errors import RecordError
from pipelines_project.model.text import Json


class Output(Struct, kw_only=True, gc=False):
    """What a worker makes of a record."""

    fields: Json = {}
    text: str | None = None
    """Indexed in place of the extracted text."""
    discard: bool = False
    """The record succeeds, with no document."""
    title: str | None = None


class Verdict(Struct, gc=False):
    success: bool
    reason: str


class Task(Struct, gc=False):
    name: str
    text: str
    """As extracted from the source."""
    metadata: Json = {}
    """The record's user metadata."""
    output: Output | None = None
    """For a judge: the worker's output."""
    title: str | None = None
    path: str | None = None
    """This and `modified_at` are given only to an agent that lists them under `inputs`."""
    modified_at: str | None = None

    @property
    def indexed_text(self) -> str:
        """For a judge: what a pass would make searchable."""
        if self.output is None:
            return self.text
        if self.output.discard:
            return ""
        return self.text if self.output.text is None else self.output.text


class Usage(Struct, kw_only=True, omit_defaults=True):
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    seconds: float = 0.0
    messages: list[Json] = []


class Answer[Value](Struct, gc=False):
    value: Value | RecordError
    usage: Usage | None = None
    basis: Task | None = None
    """From a chain: the record as its first agent left it, which is all that the judge may see."""


class Agent[Value](ABC):
    """A worker is an `Agent[Output]` and a judge an `Agent[Verdict]`. Construction loads no client."""

    fingerprint: str
    """Changes with any setting that could change an answer; stored answers are reused only under the same one."""
    batch_size = 5000
    """How many tasks to prepare at a time."""
    spends_tokens = False
    inputs: tuple[str, ...] = ()
    rewrites = False
    """For a worker: whether it is known to rewrite, even when it fails to."""
    reads_source = True
    """For a judge: whether it needs the text that the worker was given."""

    @abstractmethod
    def answer[Key](
        self,
        batches: Iterable[list[tuple[Key, Task]]],
        proceed: Callable[[], bool],
        is_overdue: Callable[[], bool] = bool,
    ) -> Iterator[list[tuple[Key, Answer[Value]]]]:
        """Yield answers as they finish, in any order; each list is stored before the next is asked for.

        Read `batches` lazily, on the calling thread. Once `proceed()` is false, start nothing new, yield what is
        under way, and end. Raise `UnavailableError`, after yielding what has finished, if no task can succeed.
        Once `is_overdue()` is true, fail what is under way rather than wait for it.
        """

    def estimate_tokens(self, text_length: int) -> int:
        """Roughly what a task of this many characters would use."""
        return 0


class InstantAgent[Value](Agent[Value]):
    """An agent so quick that it answers whole batches on the calling thread."""

    @abstractmethod
    def answer_one(self, task: Task) -> Value: ...

    def answer[Key](
        self,
        batches: Iterable[list[tuple[Key, Task]]],
        proceed: Callable[[], bool],
        is_overdue: Callable[[], bool] = bool,
    ) -> Iterator[list[tuple[Key, Answer[Value]]]]:
        for batch in batches:
            yield [(key, Answer(self.answer_one(task))) for key, task in batch]
