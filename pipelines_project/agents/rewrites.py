"""What follows from a worker's rewriting a text. It may be a redaction, so nothing may keep what was taken out."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from pipelines_project.agents.alignment import Alignment
from pipelines_project.agents.contract import Answer, Output, Task, Usage, Verdict
from pipelines_project.model.errors import RecordError
from pipelines_project.model.text import as_title

_WORD = re.compile(r"\w+(?:[-.@/']\w+)*")
_PART_OF_A_WORD = re.compile(r"\w+")
_IDENTIFIES = re.compile(r"[\d@]")


def after_rewrite(task: Task, answer: Answer[Output], meant_to: bool) -> Answer[Output]:
    """With a title that follows the new text, and no message that quotes the old."""
    output = answer.value
    if isinstance(output, RecordError):
        return Answer(output, _silent(answer.usage)) if meant_to else answer
    if output.text is None or output.text == task.text:
        return answer
    title = output.title or _title(task, output.text)
    return Answer(replace(output, title=title), _silent(answer.usage))


def verdict_after_rewrite(task: Task, answer: Answer[Verdict], meant_to: bool) -> Answer[Verdict]:
    """A judge that read the old text may have quoted it. `meant_to` says that the worker is one that rewrites."""
    if task.output is None or task.indexed_text == task.text or (task.output.discard and not meant_to):
        return answer
    verdict = answer.value
    if isinstance(verdict, Verdict):
        kept = set(_PART_OF_A_WORD.findall(f"{task.indexed_text} {task.output.title}".casefold()))
        removed = set(_PART_OF_A_WORD.findall(f"{task.text} {task.title}".casefold())) - kept
        reason = _PART_OF_A_WORD.sub(lambda word: "…" if word[0].casefold() in removed else word[0], verdict.reason)
        verdict = Verdict(verdict.success, reason)
    return Answer(verdict, _silent(answer.usage))


def pages_after_rewrite(page_starts: Sequence[int], before: str, after: str) -> tuple[int, ...]:
    """None at all, unless most of the text is still there."""
    if not page_starts or not (alignment := Alignment(before, after)).keeps_most:
        return ()
    return (0, *map(alignment.place, page_starts[1:]))


def _silent(usage: Usage | None) -> Usage | None:
    return usage and replace(usage, messages=[])


def _title(task: Task, text: str) -> str:
    title = task.title or task.name
    words, old_text = set(_WORD.findall(title.casefold())), task.text.casefold()
    lost = words - set(_WORD.findall(text.casefold()))
    # A word that only the title had was never the rewrite's to judge, so it stays unless it looks like an identifier.
    if not any(word in old_text or _IDENTIFIES.search(word) for word in lost):
        return title
    if found := re.search(r"\s+".join(map(re.escape, title.split())), task.text):
        alignment = Alignment(task.text[: found.end() + 5000], text[: found.end() + 10_000])
        line = text[alignment.place(found.start()) : alignment.place(found.end())].strip().partition("\n")[0]
        if rewritten := as_title(line.strip("#* ")):
            return rewritten
    return task.name
