import pytest

from runner import sandboxes
from runner.formats.task import read_task
from runner.plan import Execution, System
from runner.sandboxes import Site
from runner.scratch import Scratch
from runner.stopping import Stop
from runner.trial import Attempt, run_attempt


@pytest.fixture
def scratch(tmp_path):
    scratch = Scratch.open(tmp_path / "scratch")
    yield scratch
    sandboxes.sweep(scratch)
    scratch.remove()


@pytest.fixture
def attempt(scratch):
    """Runs one attempt in a real sandbox, and gives its record."""

    def run(kind, package, agent="scripted", *, stop=None, hidden=(), proxy=None, **system):
        trusted = system.pop("trusted", True)
        how = Execution(sandbox=kind, concurrency=1, max_retries=0, proxy=proxy, trusted=trusted)
        one = Attempt("a__1", 1, False, read_task(package), System(agent=agent, **system), how)
        return run_attempt(one, Site(scratch, hidden), stop or Stop())

    return run
