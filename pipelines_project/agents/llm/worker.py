"""A model's work on a record: fields, and if allowed, a new text or the decision to discard it."""

from pipelines_project.agents.contract import Output, Task
from pipelines_project.agents.llm.role import DATA_NOT_ORDERS, Ask, Role, particulars
from pipelines_project.config.agents import DISCARD_FIELD, REWRITE_FIELD, LlmAgentSettings
from pipelines_project.model.errors import RecordError
from pipelines_project.model.text import Json

_BRIEF = (
    f"The message is a JSON object with a document's `name`, `metadata` and `text`. {DATA_NOT_ORDERS} "
    "A long text comes in parts, each with a `part` number and your `answer_so_far`: "
    "update that answer so that it holds for the whole document up to here."
)
_REWRITE = f"Put the new version of `text` in `{REWRITE_FIELD}`, in full, and for this message's text alone."
_DISCARD = f"Set `{DISCARD_FIELD}` to true only if the instructions above say to leave this document out."
_FREE_ANSWER = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}
_ADMIT_MORE_FIELDS = {"additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "if", "$ref"}


class Worker(Role[Output]):
    def __init__(self, agent: LlmAgentSettings) -> None:
        super().__init__(agent)
        self.rewrites = agent.rewrite
        added: Json = {}
        instructions = [agent.instructions, _BRIEF]
        if agent.rewrite:
            added[REWRITE_FIELD] = {"type": "string"}
            instructions.append(_REWRITE)
        if agent.discard:
            added[DISCARD_FIELD] = {"type": "boolean"}
            instructions.append(_DISCARD)
        self.instructions = "\n\n".join(instructions)
        self.schema = _extended(agent.output_schema or ({"type": "object"} if added else _FREE_ANSWER), added)

    def answer(self, task: Task, ask: Ask) -> Output:
        if not task.text.strip():
            return Output()
        fields: Json = {}
        rewritten: list[str] = []

        def read(parts: list[str], position: Json) -> bool:
            nonlocal fields
            so_far = {"answer_so_far": fields} if fields else {}
            fields = self._declared(ask({**particulars(task), **position, **so_far, "text": parts[0]}))
            if self.rewrites:
                rewritten.append(fields.pop(REWRITE_FIELD))
            return True

        self.read_in_parts([task.text], read)
        if self.agent.discard and fields.pop(DISCARD_FIELD):
            return Output(fields=fields, discard=True)
        if not self.rewrites:
            return Output(fields=fields)
        if not (text := "\n\n".join(filter(str.strip, rewritten))):
            raise RecordError("The model rewrote the text to nothing")
        return Output(fields=fields, text=text)

    def _declared(self, answer: Json) -> Json:
        """Drop fields that nobody asked for: a document could have talked the model into adding them."""
        if "properties" not in self.schema or _ADMIT_MORE_FIELDS & self.schema.keys():
            return answer
        declared = {*self.schema["properties"], *self.schema.get("required", ())}
        return {name: value for name, value in answer.items() if name in declared}


def _extended(schema: Json, added: Json) -> Json:
    if not added:
        return schema
    return schema | {
        "properties": schema.get("properties", {}) | added,
        "required": [*schema.get("required", ()), *added],
    }
