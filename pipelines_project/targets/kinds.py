"""Open a target from its settings."""

import pkgutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec

from pipelines_project.config import Settings
from pipelines_project.config.targets import PythonTargetSettings, TargetSettings
from pipelines_project.config.user_code import import_named
from pipelines_project.model.errors import ConfigError, MissingExtraError, PipelinesError, UnavailableError, describe
from pipelines_project.targets.contract import Target

BUILT_IN = {"opensearch": "OpenSearchTarget", "qdrant": "QdrantTarget"}


def built_in(kind: str) -> type[Target]:
    if kind == "qdrant" and not find_spec("qdrant_client"):
        raise MissingExtraError("A Qdrant target", "qdrant")
    found: type[Target] = pkgutil.resolve_name(f"pipelines_project.targets.{kind}:{BUILT_IN[kind]}")
    return found


def class_of(settings: Settings, config: TargetSettings) -> type[Target]:
    if not isinstance(config, PythonTargetSettings):
        return built_in(config.type)
    found = import_named(config.class_name, settings.root)
    if not (isinstance(found, type) and issubclass(found, Target)):
        raise ConfigError(f"`{config.class_name}` isn't a subclass of pipelines_project.targets.Target")
    return found


@contextmanager
def opened(settings: Settings, config: TargetSettings) -> Iterator[Target]:
    wanted = config.resources if isinstance(config, PythonTargetSettings) else ()
    try:
        with (
            settings.additions.borrow(wanted) as resources,
            closing(class_of(settings, config)(config, **resources)) as target,
        ):
            yield target
    except PipelinesError:
        raise
    except Exception as error:  # never chained, since the original's text may hold a secret
        raise UnavailableError(describe(error)) from None
