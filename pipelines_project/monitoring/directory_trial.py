"""Try a directory as a run would, as far as its first group's members, without changing anything."""

from contextlib import closing

from pipelines_project.access import directories
from pipelines_project.config import Settings
from pipelines_project.model.errors import describe
from pipelines_project.model.people import Group
from pipelines_project.model.text import Json


def check_directory(settings: Settings, name: str) -> Json:
    people, groups, problems = 0, "no groups", []
    try:
        with closing(directories.entries(settings, name)) as entries:
            for entry in entries:
                if isinstance(entry, Group):
                    groups = "a group's members"
                    break
                people += 1
    except Exception as error:
        problems.append(describe(error))
    return {
        "directory": name,
        "ok": not problems,
        "found": f"Read {people:,} people and {groups}.",
        "problems": problems,
    }
