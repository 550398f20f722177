"""What an agent is given, and the ways in which it can end."""

from dataclasses import dataclass

from runner.formats.task import Task
from runner.plan import Execution, System
from runner.record import Record
from runner.sandboxes import Sandbox
from runner.stopping import Stop


@dataclass(frozen=True)
class Turn:
    """An agent's time in the sandbox."""

    task: Task
    system: System
    execution: Execution
    sandbox: Sandbox
    record: Record
    stop: Stop


class LimitReachedError(Exception):
    """The agent ran out of time or turns. Its work so far is still graded."""

    def __init__(self, message: str, category: str) -> None:
        super().__init__(message)
        self.category = category


def out_of_time(record: Record) -> LimitReachedError:
    record.event("agent_timeout", reason="wall_clock_timeout", timeout_sec=record.timeout_sec)
    return LimitReachedError(f"the agent timed out after {record.timeout_sec:g} s", "timeout")
