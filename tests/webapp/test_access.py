"""Who gets in, and that nothing crosses between teams."""

import re
from datetime import timedelta

import pytest
from django.apps import apps
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from tests.support.tasks import package, script
from webapp.api import api
from webapp.library.models import Config, Task
from webapp.rating.studies import create_study
from webapp.teams import accounts
from webapp.teams.models import SignInLink, TeamRow
from webapp.urls import team_pages

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def ids(team, launch, crew):
    """A team with one of everything, and markup wherever text comes from a user or a model."""
    command = f"echo '{MARKUP}' | tee out.txt"
    task = package(
        "<img src=x>",
        header=f"artifacts: [out.txt]\ntask: {{name: a/b, description: '{MARKUP}'}}",
        check=f"echo '{MARKUP}'; echo 1 > /logs/verifier/reward.txt",
        solve=command,
        fake=script(command),
    )
    run = launch(f"agents: [{{name: oracle}}, {{name: scripted, model_name: {MARKUP}}}]", [task])
    crew.work()
    trial = run.trials.last()
    return {
        "run_id": run.pk,
        "job_id": trial.job_id,
        "name": trial.result_name,
        "file": "artifacts/out.txt",
        "task_id": Task.objects.get().pk,
        "study_id": create_study(team, MARKUP, "s").pk,
        "config_id": Config.objects.create(team=team, name="c", text="tasks_dir: s\nagent: nop").pk,
    }


def pages(slug, ids):
    for page in team_pages:
        route = re.sub(r"<\w+:(\w+)>", r"{\1}", str(page.pattern))
        yield page.name, f"/t/{slug}/{route.format(**ids)}", "{" in route


def api_routes(slug, ids):
    query = f"?suite=s&study={MARKUP}&a=oracle&b={ids['job_id']}"
    for route in api.get_openapi_schema()["paths"]:
        yield route.format(team=slug, **ids) + query, "_id}" in route


def test_every_row_but_a_user_belongs_to_a_team():
    ours = [model for model in apps.get_models() if model.__module__.startswith("webapp.")]
    assert {m.__name__ for m in ours if not issubclass(m, TeamRow)} == {"Team", "User"}


def test_the_migrations_match_the_models(db, capsys):
    call_command("makemigrations", check=True, dry_run=True)
    assert "No changes detected" in capsys.readouterr().out


def test_a_link_signs_in_once_and_nobody_has_a_password(team):
    link, first, second = accounts.sign_in_path(team, "rater"), Client(), Client()
    assert first.get(link, follow=True).redirect_chain == [("/t/ours/", 302)]
    assert second.get(link).status_code == 403
    assert not accounts.member(team, "rater").has_usable_password()
    first.post("/sign-out/")
    assert first.get("/t/ours/").url == "/sign-in/"


def test_an_old_link_is_refused(team, client):
    link = accounts.sign_in_path(team, "rater")
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert client.get(link).status_code == 403


def test_a_member_sees_every_page_and_text_stays_text(browser, ids):
    for name, url, _ in pages("ours", ids):
        response = browser.get(url)
        assert response.status_code == (405 if name == "cancel-run" else 200), url
        if response["Content-Type"].startswith("text/html"):
            assert not re.search("<script>alert|<img src=x", response.text), url
        elif name == "trial-file":
            assert response["Content-Type"].startswith("text/plain")
            assert response.getvalue().decode() == MARKUP + "\n"


def test_no_page_opens_to_a_stranger_or_through_another_team(ids):
    stranger, outsider = Client(), Client()
    outsider.force_login(accounts.member(accounts.create_team("theirs"), "outsider"))
    for _, url, _ in pages("ours", ids):
        assert (stranger.get(url).url, stranger.post(url).url) == ("/sign-in/",) * 2, url
        assert (outsider.get(url).status_code, outsider.post(url).status_code) == (404, 404), url
    for _, url, names_a_row in pages("theirs", ids):
        response = outsider.post(url) if names_a_row else outsider.get(url)
        assert response.status_code == (404 if names_a_row else 200), url
        assert "alert(1)" not in response.text, url


def test_the_api_needs_the_teams_own_token(team, ids, client):
    ours = {"Authorization": f"Bearer {accounts.create_token(team)}"}
    theirs = {"Authorization": f"Bearer {accounts.create_token(accounts.create_team('theirs'))}"}
    for url, _ in api_routes("ours", ids):
        tokens = ours, theirs, {}, {"Authorization": "Bearer guess"}
        assert [client.get(url, headers=t).status_code for t in tokens] == [200, 404, 401, 401], url
    for url, names_a_row in api_routes("theirs", ids):
        response = client.get(url, headers=theirs)
        assert response.status_code == 404 or (not names_a_row and response.text.endswith("[]}"))


def test_a_file_route_cannot_leave_its_trial(browser, ids):
    url = f"/t/ours/jobs/{ids['job_id']}/trials/{ids['name']}/files/"
    assert browser.get(url + "../evaluation.json").status_code == 404


def test_a_form_needs_its_csrf_token(team):
    client = Client(enforce_csrf_checks=True)
    client.force_login(accounts.member(team, "owner"))
    assert (
        client.post("/t/ours/configs/new/", {"name": "a", "text": "agent: nop"}).status_code == 403
    )


def test_health_needs_no_sign_in(db, client):
    assert client.get("/healthz").json() == {"status": "ok"}
