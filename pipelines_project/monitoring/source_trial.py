"""Try a source as a run would, without changing anything: list a little, read its permissions, fetch one record."""

from contextlib import closing
from itertools import islice

from pipelines_project.model.errors import describe
from pipelines_project.model.text import Json
from pipelines_project.sources import Page
from pipelines_project.sync.intake import Intake
from pipelines_project.sync.pipeline import Pipeline


def check_source(pipeline: Pipeline) -> Json:
    problems: list[str] = []
    found = "Nothing was listed."
    try:
        with closing(pipeline.connect()) as connector:
            for page in (item for item in connector.list(None, True) if isinstance(item, Page)):
                problems += [f"Can't list {gap.prefix or 'everything'}: {gap.reason}" for gap in page.gaps]
                if page.records:
                    found = f"The first page lists {len(page.records):,} records."
                    listed = [Intake(pipeline).take(record, True) for record in page.records]
                    problems += [f"{each.id}: {each.error}" for each in listed if each.error]
                    if connector.fetch(page.records[0].id) is None:
                        problems.append(f"{listed[0].id} is listed, but can't be fetched by its id")
                    break
            if pipeline.config.source.acl is None:
                list(islice(connector.people() or (), 1))
    except Exception as error:
        problems = [describe(error), *(problem for problem in problems if describe(error) not in problem)]
    shown = [describe(problem) for problem in dict.fromkeys(problems)][:10]
    return {"pipeline_key": pipeline.key, "ok": not problems, "found": found, "problems": shown}
