"""Try each target, without changing anything."""

from pipelines_project.config import Settings
from pipelines_project.model.errors import PipelinesError, describe
from pipelines_project.model.text import Json
from pipelines_project.targets import kinds


def check_target(settings: Settings, name: str) -> Json:
    try:
        settings.require(f"targets.{name}")
        with kinds.opened(settings, settings.target(name)) as target:
            return {"name": name, "ok": True, "found": describe(str(target.check())), "problems": []}
    except PipelinesError as error:
        return {"name": name, "ok": False, "found": "It can't be used.", "problems": [describe(error)]}
