"""The Dagster definitions of the pipelines in `agent.yaml`."""

import dagster as dg

from pipelines_project.config import load_settings
from pipelines_project.orchestration.executor import executor_for
from pipelines_project.orchestration.host import load_pipelines
from pipelines_project.runtime.signals import terminal_stops

terminal_stops.install_if_started_by_command()

# Dagster's default executor would start a process for each step of a run launched from the lineage.
defs = dg.Definitions.merge(load_pipelines(), dg.Definitions(executor=executor_for(load_settings())))
