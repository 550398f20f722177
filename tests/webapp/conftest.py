import pytest

from runner.formats.config import read_config
from runner.planner import make_plan
from tests.support.tasks import package
from webapp.library.shelves import Library, save_tasks
from webapp.runs.launching import create_run
from webapp.runs.recovery import open_crew
from webapp.teams import accounts


@pytest.fixture
def team(db, settings, tmp_path):
    settings.TRIALBOOK_HOME = tmp_path / "data"
    settings.TRIALBOOK_HOME.mkdir()
    return accounts.create_team("ours")


@pytest.fixture
def browser(client, team):
    client.force_login(accounts.member(team, "owner"))
    return client


@pytest.fixture
def launch(team, local):
    """Launches a config as the site does. No worker is running."""

    def run(config="agent: oracle", tasks=None):
        save_tasks(team, "s", tasks or [package()])
        where = "datasets: [{path: s}]" if "agents" in config else "tasks_dir: s"
        request = read_config(f"{where}\nsandbox: local\n{config}".encode(), "run.yaml")
        return create_run(team, make_plan(request, Library(team), trusted=False), "run.yaml")

    return run


@pytest.fixture
def crew(team):
    with open_crew(own_runs_only=False) as crew:
        yield crew
