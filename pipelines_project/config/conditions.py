"""The language of conditions: Jinja expressions, in its sandbox. Imported only by configurations that have one."""

from collections.abc import Callable
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

VARIABLES = {"output", "text", "metadata"}


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """A field called `items` or `values` wins over the dictionary's method."""
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)


def compile_condition(expression: str) -> Callable[..., object]:
    sandbox = _Sandbox(undefined=StrictUndefined)
    try:
        condition = sandbox.compile_expression(expression, undefined_to_none=False)
        names = meta.find_undeclared_variables(sandbox.parse("{{ " + expression + " }}"))
    except TemplateSyntaxError as error:
        raise ValueError(f"isn't a valid expression: {error.message}") from None
    except RecursionError, SyntaxError:
        raise ValueError("is nested too deeply") from None
    if unknown := names - VARIABLES:
        raise ValueError(f"`{min(unknown)}` is unknown. A condition can use `output`, `text` and `metadata`")
    return condition
