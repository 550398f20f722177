from typing import Annotated

import typer
from typer import Option

from webapp import display
from webapp.cli.terminal import AsJson, TeamName, open_store, print_json, print_table, say

commands = typer.Typer()


@commands.command()
def jobs(
    suite: Annotated[str | None, Option(help="Only this suite's.")] = None,
    as_json: AsJson = False,
    team: TeamName = "default",
) -> None:
    """List jobs, newest first."""
    from warehouse import catalog

    entries = catalog.jobs(open_store(team), suite)
    if as_json:
        print_json({"jobs": entries})
    elif not entries:
        say("No jobs yet. Make some with `trialbook run` or `trialbook import`.")
    else:
        print_table(
            [">Job", "Suite", "System", ">Score", ">Scored", "From"],
            (
                [
                    *(job.id, job.suite, job.system, display.score(job.score, job.bounded)),
                    *(f"{job.scored:,}/{job.trials:,}", job.source),
                ]
                for job in entries
            ),
        )


@commands.command()
def leaderboard(
    suite: str,
    scored_only: Annotated[
        bool, Option("--scored-only", help="Leave out unscored trials.")
    ] = False,
    common_tasks: Annotated[
        bool, Option("--common-tasks", help="Only tasks that all ran.")
    ] = False,
    as_json: AsJson = False,
    team: TeamName = "default",
) -> None:
    """Rank the systems on a suite."""
    from warehouse.leaderboard import leaderboard as compute

    board = compute(open_store(team), suite, scored_only=scored_only, common_tasks=common_tasks)
    if as_json:
        print_json(board)
        return

    def score(value: float | None) -> str:
        return display.score(value, board.bounded)

    print_table(
        [">Rank", ">Range", "System", ">Score", ">95% interval", ">Passed", ">Scored", ">Cost"],
        (
            [
                row.rank or ("control" if row.control else "partial"),
                display.span(row.rank_low, row.rank_high),
                row.system,
                score(row.score),
                f"{score(row.ci_low)} to {score(row.ci_high)}" if row.ci_high is not None else "",
                f"{row.passed:,}/{row.trials:,}",
                f"{row.scored:,}/{row.trials:,}",
                display.dollars(row.cost_usd),
            ]
            for row in board.rows
        ),
    )
    say(*board.caveats)


@commands.command()
def compare(
    a: Annotated[str, typer.Argument(help="A system's label or id, or a job's id.")],
    b: Annotated[str, typer.Argument(help="Likewise. The gap is B minus A.")],
    suite: Annotated[str, Option(help="The suite that both ran.")],
    as_json: AsJson = False,
    team: TeamName = "default",
) -> None:
    """Compare two systems or jobs, paired by task."""
    from warehouse.comparison import compare as compute

    result = compute(open_store(team), suite, a, b)
    if as_json:
        print_json(result)
        return
    delta, low, high = (
        display.gap(value, result.bounded)
        for value in (result.delta, result.ci_low, result.ci_high)
    )
    say(
        result.verdict,
        "",
        f"A: {result.a}, {display.score(result.a_score, result.bounded)}",
        f"B: {result.b}, {display.score(result.b_score, result.bounded)}",
        f"Gap, B - A: {delta}"
        + (f" (95% interval {low} to {high})" if result.ci_low is not None else ""),
        f"A wins {result.a_wins:,}, B wins {result.b_wins:,}, ties {result.ties:,}",
        f"Test: {result.test}, p = {display.p_value(result.p_value)}",
        *result.caveats,
    )
    if result.differing:
        say("")
        print_table(
            ["Task", ">A", ">B"],
            (
                [t.task, display.reward(t.a.mean), display.reward(t.b.mean)]
                for t in result.differing
            ),
        )


@commands.command()
def sql(query: str, as_json: AsJson = False, team: TeamName = "default") -> None:
    """Query the tables trials, jobs and votes with DuckDB."""
    from warehouse.sql import run_query

    rows = run_query(open_store(team), query)
    if as_json:
        print_json(rows)
    elif not rows:
        say("No rows.")
    else:
        headings = [f">{k}" if isinstance(v, int | float) else k for k, v in rows[0].items()]
        print_table(headings, (["" if v is None else v for v in row.values()] for row in rows))
