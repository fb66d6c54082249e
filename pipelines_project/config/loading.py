"""Find and read `agent.yaml`."""

import os
import re
from collections.abc import Hashable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import yaml
from dotenv import dotenv_values
from pydantic import ValidationError

from pipelines_project.config.additions import NONE, Additions
from pipelines_project.config.messages import explain
from pipelines_project.config.settings import Settings, StoreSettings
from pipelines_project.model.errors import ConfigError

_VARIABLE = re.compile(r"\$\{(\w+)(?:(:?-)([^}]*))?\}")
_MAX_NODES = 100_000


def config_path(given: str | Path | None = None) -> Path:
    return Path(given or os.environ.get("PIPELINES_CONFIG") or "agent.yaml").expanduser().absolute()


def load_settings(given: str | Path | None = None, additions: Additions = NONE) -> Settings:
    path = config_path(given)
    dotenv = {name: value for name, value in dotenv_values(path.parent / ".env", encoding="utf-8-sig").items() if value}
    variables = _Variables(dotenv | dict(os.environ))
    try:
        text = b""
        with nullcontext() if additions.needs_file else suppress(FileNotFoundError):
            text = path.read_bytes()
        data = variables.fill(_with(additions, yaml.load(text, _Loader) or {}), ())
        settings = Settings.model_validate(data, context={"root": path.parent}, by_name=additions is not NONE)
    except FileNotFoundError:
        raise ConfigError(f"There is no {path}. Run `pipelines init FOLDER`, or pass --config.") from None
    except OSError as error:
        raise ConfigError(f"Can't read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:  # its own message quotes the line, which may hold a secret
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise ConfigError(f"{path.name}, line {line}: {error.problem}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path.name} isn't UTF-8 or UTF-16 text") from None
    except RecursionError:
        raise ConfigError(f"{path.name} is nested too deeply") from None
    except ValidationError as error:
        problems = explain(error, data, variables.unset)
        raise ConfigError("\n".join(_placed(each, path.name, text, additions) for each in problems)) from None
    if scratch := os.environ.get("PIPELINES_STORE_URL"):
        settings = settings.model_copy(update={"store": StoreSettings.model_validate({"url": scratch})})
        variables.unset.pop("store.url", None)
    settings._path, settings._additions = path, additions
    settings._unset = {
        key: _placed(f"{key}: {message}", path.name, text, additions) for key, message in variables.unset.items()
    }
    return settings


def _with(additions: Additions, data: Any) -> Any:
    for section, added in additions.sections.items():
        if added and isinstance(data, dict) and isinstance(written := data.get(section) or {}, dict):
            if twice := written.keys() & added.keys():
                raise ConfigError(f"{section}.{twice.pop()}: is defined both in the file and in Python")
            data[section] = written | added
    return data


def _placed(problem: str, file: str, text: bytes, additions: Additions) -> str:
    """Put the file and line before a message that starts with a key's path."""
    steps = problem.partition(": ")[0].split(".")
    if steps[1:] and steps[1] in additions.sections.get(steps[0], ()):
        return f"load_pipelines: {problem}"
    node, line = yaml.compose(text, _Loader), None
    for step in steps:
        if isinstance(node, yaml.MappingNode):
            children = {str(key.value): (key, value) for key, value in node.value}
        else:
            items = node.value if isinstance(node, yaml.SequenceNode) else []
            children = {str(index): (item, item) for index, item in enumerate(items)}
        if step not in children:  # a key that is missing belongs on its section's line
            break
        line, node = children[step][0].start_mark.line + 1, children[step][1]
    return f"{file}, line {line}: {problem}" if line else f"{file}: {problem}"


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Refuse a repeated key: YAML would silently drop the first, and with it a pipeline or an ACL."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` appears twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _Variables:
    """Fills in `${NAME}` after parsing, so that a value can't change the file's structure."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = values
        self.unset: dict[str, str] = {}
        self.nodes = 0

    def fill(self, node: Any, path: tuple[str, ...]) -> Any:
        self.nodes += 1
        if self.nodes > _MAX_NODES:
            raise ConfigError(f"The configuration expands to more than {_MAX_NODES:,} values")
        match node:
            case dict():  # a key with nothing after it takes its default, except inside a user's own data
                keep_nulls = bool({"outputSchema", "options"} & set(path))
                items = ((str(key), value) for key, value in node.items() if value is not None or keep_nulls)
                return {key: self.fill(value, (*path, key)) for key, value in items}
            case list() | tuple():
                return [self.fill(value, (*path, str(index))) for index, value in enumerate(node)]
            case str():
                return _VARIABLE.sub(lambda match: self._value(match, ".".join(path)), node)
        return node

    def _value(self, match: re.Match[str], key: str) -> str:
        """As in a shell, `${NAME:-default}` covers an empty value too, and `${NAME-default}` doesn't."""
        name, operator, default = match.groups()
        value = self.values.get(name)
        if operator and (value is None or (operator == ":-" and not value)):
            return str(default)
        if value is None:
            self.unset[key] = f"{name} is set neither in the environment nor in .env"
        return match[0] if value is None else value
