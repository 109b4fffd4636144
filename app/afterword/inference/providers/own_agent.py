"""The LLM provider that runs the user's own coding agent."""

from afterword.core.completions import Completion, Question
from afterword.db.jobs import PermanentError
from afterword.headless.agent import Agent, AgentFailure, RequestRefused
from afterword.inference.circuit_breaker import Outage


class OwnAgent:
    def __init__(self, agent: Agent) -> None:
        self.name = agent.name
        self.model = agent.model
        self._agent = agent

    @property
    def problem(self) -> str | None:
        if not self._agent.path:
            return (
                f"`{self._agent.program}` is not on the service's PATH. From a shell that has it, "
                "restart the service, or run `afterword install service` again."
            )
        return self._agent.problem

    async def complete(self, question: Question) -> Completion:
        if problem := self.problem:
            raise Outage(problem)
        try:
            return await self._agent.complete(question)
        except RequestRefused as refusal:
            raise PermanentError(str(refusal)) from None
        except AgentFailure as failure:
            raise Outage(str(failure), seconds=failure.seconds, began=failure.began) from None
