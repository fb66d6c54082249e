"""Query parameters that a route would ignore are refused: a misspelt `where` or `as` must not widen a search."""

from functools import cache

from fastapi import Depends, FastAPI, Request

from pipelines_project.config.settings import suggest
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.text import Json


async def _check(request: Request) -> None:
    if request.scope["query_string"]:
        refuse_unknown(request, _parameters(request.app)[request.scope["route"].name])


def refuse_unknown(request: Request, known: dict[str, bool]) -> None:
    seen = set()
    for name, _ in request.query_params.multi_items():
        if name not in known:
            advice = suggest(name[:100], known) if known else "This route takes none."
            advice += " Fields go in the body." * (request.method == "POST")
            raise ConfigError(f"{name[:100]}: unknown query parameter. {advice}")
        if name in seen and not known[name]:
            raise ConfigError(f"{name}: given more than once")
        seen.add(name)


@cache
def _parameters(app: FastAPI) -> dict[str, dict[str, bool]]:
    """Each route's query parameters, and whether each may be repeated."""
    return {
        route["operationId"]: {
            each["name"]: _is_list(each["schema"]) for each in route.get("parameters", ()) if each["in"] == "query"
        }
        for methods in app.openapi()["paths"].values()
        for route in methods.values()
    }


def _is_list(schema: Json) -> bool:
    return any(option.get("type") == "array" for option in schema.get("anyOf", [schema]))


KNOWN_PARAMETERS = Depends(_check)
