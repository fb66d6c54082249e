"""Workers and judges: one module per type."""

from pipelines_project.agents.chain import Chain
from pipelines_project.agents.condition import Condition
from pipelines_project.agents.contract import Agent, Output, Task, Verdict
from pipelines_project.agents.extract import Extract
from pipelines_project.agents.llm import LlmAgent
from pipelines_project.agents.llm.judge import Judge
from pipelines_project.agents.llm.worker import Worker
from pipelines_project.agents.python import PythonAgent, as_output, as_verdict
from pipelines_project.agents.quality import Quality
from pipelines_project.agents.threaded import ThreadedAgent
from pipelines_project.config import PipelineSettings, Settings
from pipelines_project.config.agents import EXTRACT, ConditionVerification, LlmAgentSettings, PythonAgentSettings

__all__ = ["Output", "Task", "Verdict", "judge_for", "worker_for"]


def worker_for(pipeline: PipelineSettings, settings: Settings) -> Agent[Output]:
    workers = [_worker(name, settings) for name in pipeline.transform.agents if name != EXTRACT]
    return Chain(workers) if len(workers) > 1 else workers[0] if workers else Extract()


def _worker(name: str, settings: Settings) -> ThreadedAgent[Output]:
    agent = settings.agents[name]
    if isinstance(agent, LlmAgentSettings):
        return LlmAgent(name, Worker(agent), settings)
    return PythonAgent(name, agent, as_output, settings)


def judge_for(pipeline: PipelineSettings, settings: Settings) -> Agent[Verdict] | None:
    """The pipeline's judge or condition, if it has one."""
    if pipeline.verification is None:
        return None
    if isinstance(pipeline.verification, ConditionVerification):
        return Condition(pipeline.verification.expression)
    name = pipeline.verification.agent
    match settings.agents.get(name):
        case LlmAgentSettings() as agent:
            return LlmAgent(name, Judge(agent), settings)
        case PythonAgentSettings() as agent:
            return PythonAgent(name, agent, as_verdict, settings)
    return Quality()
