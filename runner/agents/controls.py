"""The two agents that test the task: a sound one gives oracle 1 and nop 0."""

from runner.agents.base import Turn, out_of_time
from runner.files import File
from runner.formats.task import with_defaults


def oracle(turn: Turn) -> None:
    script = turn.task.oracle
    assert script, "the planner refuses a task without one"
    turn.sandbox.put(f"/{script.folder}", script.files)
    env = with_defaults(turn.task.header.oracle.env)
    completed = turn.sandbox.exec(script.command, "root", turn.record.timeout_sec, env)
    turn.record.files["agent/oracle.txt"] = File(completed.output)
    turn.record.event(
        "oracle",
        command=f"{script.folder}/{script.entry}",
        return_code=completed.exit_code,
        stdout=completed.text,
    )
    if completed.timed_out:
        raise out_of_time(turn.record)


def nop(turn: Turn) -> None:
    """Leaves the sandbox as it is."""
