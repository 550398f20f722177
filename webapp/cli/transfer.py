import secrets
import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from warehouse.errors import RequestError
from webapp.cli.terminal import AsJson, TeamName, open_store, open_team, print_json, say, warn
from webapp.display import counted

commands = typer.Typer()


@commands.command("import")
def import_(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, or folders.")],
    suite: Annotated[str | None, Option(help="The suite for scores.")] = None,
    study: Annotated[str | None, Option(help="The study for votes.")] = None,
    system: Annotated[str | None, Option(help="The name of a table's one system.")] = None,
    columns: Annotated[
        list[str] | None, Option("--map", help="ROLE=COLUMN, as in task=id,reward=ok.")
    ] = None,
    repeats: Annotated[bool, Option("--repeats", help="Rows of one task are repeats.")] = False,
    skip_bad_rows: Annotated[
        bool, Option("--skip-bad-rows", help="Leave out malformed rows.")
    ] = False,
    replace: Annotated[
        bool, Option("--replace", help="Correct an earlier file of this name.")
    ] = False,
    as_json: AsJson = False,
    team: TeamName = "default",
) -> None:
    """Load CSV or JSONL tables of per-task scores, or of pairwise votes."""
    from warehouse.importers.columns import Options, parse_map

    roles = parse_map(",".join(columns or []))
    options = Options(suite, study, system, roles, repeats, skip_bad_rows, replace)
    found = open_team(team)
    from webapp.results.importing import import_paths

    report = import_paths(found, paths, options)
    if as_json:
        print_json(report)
        return
    warn(*(f"skipped {item.path}: {item.reason}" for item in report.skipped))
    warn(*(f"note: {note}" for note in report.notes))
    new = {"job": report.jobs, "trial": report.trials, "vote": report.votes}
    added = ", ".join(counted(count, noun) for noun, count in new.items() if count)
    say(f"Added {added}." if added else "No new trials or votes.")
    flag = "" if team == "default" else f" --team {team}"
    say(*(f"See: trialbook leaderboard {shlex.quote(name)}{flag}" for name in report.suites))
    say(*(f"See: trialbook ratings {shlex.quote(name)}{flag}" for name in report.studies))


@commands.command()
def export(
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    job: Annotated[int | None, typer.Argument(help="A job's id.")] = None,
    suite: Annotated[str | None, Option(help="All jobs of a suite instead.")] = None,
    format_name: Annotated[
        str | None,
        Option("--format", help="job, zip, csv, jsonl or parquet. Default: by the file's name."),
    ] = None,
    as_json: AsJson = False,
    team: TeamName = "default",
) -> None:
    """Write a job, or a suite's jobs, to a file."""
    from warehouse.exports.files import FORMATS
    from warehouse.exports.files import export as write

    if (job is None) == (suite is None):
        raise RequestError("Name a job or give --suite, and not both.")
    target = output.resolve()
    if str(output) == "-" or (target.exists() and not target.is_file()):
        raise RequestError(f"{output}: an export is written to a regular file.")
    by_suffix = {f".{kind.suffix}": name for name, kind in FORMATS.items()}
    format_name = format_name or by_suffix.get(output.suffix.lower(), "job")
    store = open_store(team)
    draft = target.with_name(f".trialbook-{secrets.token_hex(4)}")  # A failure leaves no half file.
    try:
        draft.touch()
    except OSError as error:
        raise RequestError(f"{output}: {error.strerror}.") from None
    try:
        write(store, format_name, draft, job=job, suite=suite)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    if as_json:
        print_json({"path": str(target), "format": format_name})
    else:
        say(f"Wrote {output}.")


@commands.command()
def rebuild(as_json: AsJson = False, team: TeamName = "default") -> None:
    """Make the warehouse again from the database and the job folders."""
    found = open_team(team)
    from webapp.results import loader

    counts = ", ".join(f"(SELECT count(*) FROM {t}) AS {t}" for t in ("jobs", "trials", "votes"))
    [totals] = loader.rebuild(found).rows(f"SELECT {counts}")
    if as_json:
        print_json(totals)
    else:
        say(f"Rebuilt {', '.join(counted(n, name[:-1]) for name, n in totals.items())}.")
