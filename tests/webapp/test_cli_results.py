"""Public results, through the commands and the API."""

import csv
import json
import math
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import pytest
from pytest import approx  # noqa: PT013

from tests.support.product import assert_valid, strict_json

OPUS, SONNET = "claude-3-opus-20240229", "claude-3-sonnet-20240229"


@pytest.mark.parametrize("suite", ["humaneval+", "lcb_codegen"])
def test_imported_scores_give_the_reference_figures(product, shared, suite):
    name = f"eval-arena/{suite}.jsonl"
    expected = json.loads((shared / "corpus/expected.json").read_text())["results"][name]
    report = product.json("import", shared / "corpus/results" / name)
    assert (report["jobs"], report["trials"]) == (expected["models"], expected["rows"])
    rows = {row["system"]: row for row in product.json("leaderboard", suite)["rows"]}
    for system, figures in expected["per_model"].items():
        row = rows[system]
        assert (row["score"], row["se"]) == approx((figures["mean"], figures["stderr"]), abs=1e-6)
        if "wilson95" in figures:
            assert [row["ci_low"], row["ci_high"]] == approx(figures["wilson95"], abs=1e-6)
    for pair in expected["pairs"]:
        result = product.json("compare", pair["a"], pair["b"], "--suite", suite)
        assert (result["a_wins"], result["b_wins"]) == (pair["wins"], pair["losses"])
        assert -result["delta"] == approx(pair["mean_difference"], abs=1e-6)
        p_value = pair.get("mcnemar_exact_p") or pair["paired_t_p"]
        assert result["p_value"] == approx(p_value, rel=1e-4, abs=0)


def test_imported_votes_give_the_published_ratings(product, shared):
    folder = shared / "corpus/votes/llmfao"
    # In one study, the folder's second table (a model judge's) must not join the crowd's.
    report = product.json("import", folder, "--study", "llmfao")
    assert report["votes"] == 8931
    assert any("gpt4-crowd" in item["path"] for item in report["skipped"])
    golden = csv.DictReader((folder / "llmfao-golden.csv").read_text().splitlines())
    points = {
        row["item"]: 400 * math.log10(float(row["score"]))
        for row in golden
        if row["algorithm"] == "bradley_terry"
    }
    shift = 1000 - sum(points.values()) / len(points)
    rows = product.json("ratings", "llmfao")["rows"]
    assert (rows[0]["system"], rows[0]["rating"]) == ("GPT 4", approx(1170.7, abs=0.05))
    published = {system: rating + shift for system, rating in points.items()}
    assert {row["system"]: row["rating"] for row in rows} == approx(published, abs=1.5)


def test_the_api_gives_the_commands_documents(product, shared):
    scores = shared / "corpus/results/eval-arena/humaneval+.jsonl"
    product.run("import", scores, shared / "corpus/votes/llmfao/crowd-comparisons.csv")
    token = product.run("token", "create")[0].strip()
    site = product.serve("--no-worker")[1].partition("/sign-in")[0]

    def get(route, **query):
        url = f"{site}/api/v1/teams/default/{route}?{urlencode(query)}"
        with urlopen(Request(url, headers={"Authorization": f"Bearer {token}"})) as response:
            return strict_json(response.read())

    comparison = product.json("compare", OPUS, SONNET, "--suite", "humaneval+")
    assert [comparison[key] for key in ("a_wins", "b_wins", "winner")] == [28, 7, OPUS]
    assert comparison["p_value"] == approx(0.000508, abs=5e-7)
    assert get("compare", suite="humaneval+", a=OPUS, b=SONNET) == comparison
    assert get("leaderboard", suite="humaneval+") == product.json("leaderboard", "humaneval+")
    assert get("ratings", study="crowd-comparisons") == product.json("ratings", "crowd-comparisons")
    assert get("jobs") == product.json("jobs")
    [job] = [job for job in get("jobs")["jobs"] if job["system"] == OPUS]
    document = get(f"jobs/{job['id']}/export", format="job")
    assert_valid(document, shared, "job.v2")
    assert (document["denominators"]["passed"], len(document["trials"])) == (127, 164)


def test_an_export_imports_into_another_team_with_the_same_figures(product):
    rows = "agent,model,task,trial,reward\np,m,x,1,1\np,m,x,2,\np,m,y,1,0.5\nq,m,x,1,0\n"
    (product.folder / "s.csv").write_text(rows)
    product.run("import", "s.csv")
    product.run("export", "--suite", "s", "-o", "out.csv")
    product.run("team", "create", "other")
    assert "no suite 's'" in product.refusal("leaderboard", "s", "--team", "other")
    product.run("import", "out.csv", "--team", "other")
    assert product.json("rebuild") == {"jobs": 2, "trials": 4, "votes": 0}
    ours, theirs = (product.json("leaderboard", "s", "--team", t) for t in ("default", "other"))
    for row in ours["rows"] + theirs["rows"]:
        del row["system_id"]
    assert ours == theirs


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("import good.csv bad.csv", "bad.csv:3: 'reward' holds 'x', which is not a number."),
        ("import missing.csv", "missing.csv: No such file or directory."),
        ("run --config bad.yaml", "bad.yaml:2: unknown key 'modle'. Did you mean 'model'?"),
        ("check missing", "missing: No such file or folder."),
        ("export 9 -o out.json", "There is no job '9'."),
        ("export 1 -o missing/out.csv", "missing/out.csv: No such file or directory."),
        ("ratings caf\udce9", "The argument 'caf\\udce9' is not UTF-8."),
        ("ratings nothing", "There is no study 'nothing'."),
        ("jobs --team nobody", "There is no team 'nobody'."),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(product, command, message):
    given = {
        "good.csv": "model,task,reward\na,t,1\n",
        "bad.csv": "model,task,reward\na,t,1\na,u,x\n",
        "bad.yaml": "agent: nop\nmodle: x\n",
    }
    for name, text in given.items():
        (product.folder / name).write_text(text)
    [line] = product.refusal(*command.split(), "--json").splitlines()
    assert line.startswith(message)
    assert product.database("SELECT * FROM runs_job") == []
    assert {path.name for path in product.folder.iterdir()} == {*given, "home"}
