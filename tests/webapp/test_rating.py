import shutil

import pytest

from tests.support.tasks import package, script
from warehouse.errors import RequestError
from webapp.filters import markdown
from webapp.rating import voting
from webapp.rating.models import Vote
from webapp.rating.studies import create_study, ratings_of
from webapp.teams.accounts import member


@pytest.fixture
def study(team, launch, crew):
    fake = {"zebra": script("echo 'List<T> good' > out.txt"), "yak": script("echo poor > out.txt")}
    tasks = [package(name, header="artifacts: [out.txt]", fake=fake) for name in ("one", "two")]
    agents = "[{name: scripted, model_name: zebra}, {name: scripted, model_name: yak}]"
    run = launch(f"agents: {agents}", tasks)
    crew.work()
    study = create_study(team, "study", "s")
    for folder in run.folder.rglob("artifacts"):
        shutil.rmtree(folder)  # The study has its own copies.
    return study


def test_the_page_shows_every_character_and_no_system(browser, study):
    page = browser.get(f"/t/ours/studies/{study.pk}/rate/").text
    assert "List&lt;T&gt; good" in page
    secrets = ["zebra", "yak", "scripted", *study.outputs.values_list("system_id", flat=True)]
    assert [word for word in secrets if word in page.replace(csrf_token(page), "")] == []


def csrf_token(page):
    return page.partition('name="csrfmiddlewaretoken" value="')[2].partition('"')[0]


def test_sides_are_shuffled_and_each_vote_goes_to_the_output_chosen(study, team):
    for number in range(15):
        rater = member(team, f"rater-{number}")
        while ballot := voting.next_ballot(study, rater):
            good_side = "left" if "good" in ballot.left[0].text else "right"
            voting.cast(study, rater, ballot.token, good_side)
    assert set(Vote.objects.values_list("choice", flat=True)) == {"left", "right"}
    best = ratings_of(study).rows[0]
    assert (best.system, best.wins, best.losses) == ("scripted / zebra", 30, 0)


def test_a_reload_keeps_the_pair_and_a_double_click_is_one_vote(study, team):
    rater = member(team, "rater")
    ballot = voting.next_ballot(study, rater)
    assert voting.next_ballot(study, rater) == ballot
    voting.cast(study, rater, ballot.token, "tie")
    voting.cast(study, rater, ballot.token, "left")
    assert [vote.choice for vote in Vote.objects.all()] == ["tie"]


def test_a_skip_is_no_vote_and_the_next_rater_gets_the_unrated_pair(study, team):
    first, second = member(team, "first"), member(team, "second")
    voting.cast(study, first, voting.next_ballot(study, first).token, "both_bad")
    skipped = voting.next_ballot(study, first)
    voting.cast(study, first, skipped.token, "skip")
    assert (voting.next_ballot(study, first), ratings_of(study).votes) == (None, 1)
    assert voting.next_ballot(study, second).task == skipped.task
    with pytest.raises(RequestError, match="not shown to you"):
        voting.cast(study, second, skipped.token, "left")


def test_a_study_needs_outputs(team, launch, crew):
    launch("agents: [{name: oracle}, {name: nop}]")
    crew.work()
    with pytest.raises(RequestError, match="No task in s has outputs"):
        create_study(team, "study", "s")


def test_markdown_loads_nothing_and_hides_nothing():
    assert markdown("**a** <answer>4</answer> ![b](/c) [d](/e)\n\n[f]: /g") == (
        "<p><strong>a</strong> &lt;answer&gt;4&lt;/answer&gt; ![b](/c) [d](/e)</p>\n"
        "<p>[f]: /g</p>\n"
    )
