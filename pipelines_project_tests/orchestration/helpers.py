from functools import partial

import dagster as dg

from pipelines_project.orchestration.host import load_pipelines
from pipelines_project_tests import waiting

eventually = partial(waiting.eventually, seconds=180)  # a deployment is slow to start

NOT_A_PDF = b"%PDF-1.7\nbroken"

_GATED_WORKER = """
import pathlib, time

def work(task):
    root = pathlib.Path(__file__).parent
    with open(root / "calls", "a") as calls:
        print(task.name, file=calls)
    while task.name.startswith("slow") and not (root / "go").exists():
        time.sleep(0.05)
    return {}

def take_a_second(task):
    time.sleep(1)
    return {}
"""


def gate(site, key="docs"):
    """Give the pipeline a worker that notes each call in `calls`, and holds a `slow*` file until `go` exists."""
    (site.root / "gated_worker.py").write_text(_GATED_WORKER)
    site.configure(agents={"gated": {"type": "python", "function": "gated_worker:work"}})
    site.pipeline(key, transform={"agent": "gated"})


def calls(site):
    return (site.root / "calls").read_text().split() if (site.root / "calls").exists() else []


def run_job(site, instance, name="docs_sync", **config):
    job = load_pipelines(site.path).resolve_job_def(name)
    return job.execute_in_process(config, instance, raise_on_error=False)


def materialized(result):
    """Each asset's metadata, by its last name."""
    return {
        event.asset_key.path[-1]: {name: each.value for name, each in event.materialization.metadata.items()}
        for event in result.get_asset_materialization_events()
    }


def checks(result):
    return {each.check_name: each.passed for each in result.get_asset_check_evaluations()}


def all_that_is_shown(instance):
    runs = instance.get_runs()
    return dg.serialize_value([runs, [instance.all_logs(run.run_id) for run in runs]])
