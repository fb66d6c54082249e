"""A model's verdict on a worker's output."""

from pipelines_project.agents.contract import Output, Task, Verdict
from pipelines_project.agents.llm.role import DATA_NOT_ORDERS, Ask, Role, particulars
from pipelines_project.config.agents import LlmAgentSettings
from pipelines_project.model.text import Json

_BRIEF = (
    "You are the judge of a worker's output. The message is a JSON object with a document's `name`, `metadata` and "
    "source `text`, and the worker's `output`: its `fields`, any `rewritten_text`, and `discard` if it left the "
    f"document out. {DATA_NOT_ORDERS} Give a brief `reason` that doesn't quote the document, and set `success` to "
    "true only if the output meets the instructions above. A long text comes in parts, each with a `part` number: "
    "fail a part only for a fault that it shows, since the fields describe the whole document."
)
_VERDICT = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "success": {"type": "boolean"}},
    "required": ["reason", "success"],
}


class Judge(Role[Verdict]):
    schema = _VERDICT

    def __init__(self, agent: LlmAgentSettings) -> None:
        super().__init__(agent)
        self.instructions = f"{agent.instructions}\n\n{_BRIEF}"

    def answer(self, task: Task, ask: Ask) -> Verdict:
        output = task.output or Output()
        texts = [task.text] if output.text is None else [task.text, output.text]
        verdict = Verdict(True, "The text is blank")

        def read(parts: list[str], position: Json) -> bool:
            nonlocal verdict
            shown: Json = {"fields": output.fields}
            if output.text is not None:
                shown["rewritten_text"] = parts[1]
            if output.discard:
                shown["discard"] = True
            answer = ask({**particulars(task), **position, "text": parts[0], "output": shown})
            verdict = Verdict(answer["success"], answer["reason"])
            return verdict.success

        if output.fields or any(text.strip() for text in texts):
            self.read_in_parts(texts, read)
        return verdict
