"""Two systems or jobs on one suite, paired by task."""

from dataclasses import dataclass

import numpy as np

from warehouse.catalog import require_suite
from warehouse.errors import NotFoundError, RequestError
from warehouse.leaderboard import mixed_conditions
from warehouse.stats.paired import PairedGap, differences, paired_gap
from warehouse.store import Connection, Store, rows_of
from warehouse.tables import Row


@dataclass(frozen=True)
class TaskResult:
    """One side's mean on a task, and one of the trials behind it."""

    mean: float
    trials: int
    scored: int
    job: int
    trial: str


@dataclass(frozen=True)
class TaskGap:
    task: str
    a: TaskResult
    b: TaskResult
    delta: float


@dataclass(frozen=True)
class Comparison:
    suite: str
    a: str
    b: str
    verdict: str
    paired_tasks: int
    only_a: int
    only_b: int
    a_wins: int
    b_wins: int
    ties: int
    a_score: float
    b_score: float
    delta: float
    se: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float
    test: str
    winner: str | None
    min_detectable: float | None
    tasks_needed: int | None
    bounded: bool
    caveats: list[str]
    differing: list[TaskGap]
    only_a_tasks: list[str]
    only_b_tasks: list[str]


@dataclass(frozen=True)
class Side:
    label: str
    jobs: list[int]


def compare(store: Store, suite: str, a: str, b: str) -> Comparison:
    return store.read(lambda db: _compare(db, suite, a, b))


def find_side(jobs: list[Row], name: str) -> Side:
    """A label, a system id or a job id, tried in that order."""
    for column in ("system", "system_id"):
        if matching := [job for job in jobs if job[column] == name]:
            return Side(matching[0]["system"], [job["id"] for job in matching])
    for job in jobs:
        if str(job["id"]) == name:
            return Side(job["system"], [job["id"]])
    raise NotFoundError("system or job in this suite named", name, (job["system"] for job in jobs))


def _compare(db: Connection, suite: str, a_name: str, b_name: str) -> Comparison:
    require_suite(db, suite)
    jobs = rows_of(db, "FROM jobs WHERE suite = ?", suite)
    a, b = find_side(jobs, a_name), find_side(jobs, b_name)
    if set(a.jobs) & set(b.jobs):
        raise RequestError(f"Both sides hold the same trials of {a.label}. Choose two others.")
    if a.label == b.label:
        a, b = (Side(f"{side.label} (job {side.jobs[0]})", side.jobs) for side in (a, b))
    a_tasks, b_tasks = _by_task(db, a), _by_task(db, b)
    shared = sorted(a_tasks.keys() & b_tasks.keys())
    a_means, b_means = (np.array([side[t].mean for t in shared]) for side in (a_tasks, b_tasks))
    if (gap := paired_gap(a_means, b_means)) is None:
        raise RequestError(f"{a.label} and {b.label} have no task in common, so nothing to pair.")
    outside = "FROM trials WHERE suite = ? AND reward NOT BETWEEN 0 AND 1 LIMIT 1"
    bounded = not rows_of(db, outside, suite)
    only_a, only_b = sorted(a_tasks.keys() - shared), sorted(b_tasks.keys() - shared)
    differing = [
        TaskGap(task, a_tasks[task], b_tasks[task], float(delta))
        for task, delta in zip(shared, differences(a_means, b_means), strict=True)
        if delta
    ]
    return Comparison(
        suite=suite,
        a=a.label,
        b=b.label,
        verdict=_verdict(gap, a.label, b.label, bounded),
        paired_tasks=gap.tasks,
        only_a=len(only_a),
        only_b=len(only_b),
        a_wins=gap.a_wins,
        b_wins=gap.b_wins,
        ties=gap.tasks - gap.a_wins - gap.b_wins,
        a_score=float(a_means.mean()),
        b_score=float(b_means.mean()),
        delta=gap.delta,
        se=gap.se,
        ci_low=gap.interval.low if gap.interval else None,
        ci_high=gap.interval.high if gap.interval else None,
        p_value=gap.p_value,
        test=gap.test,
        winner=(b.label if gap.delta > 0 else a.label) if gap.is_clear else None,
        min_detectable=gap.min_detectable,
        tasks_needed=None if gap.is_clear else gap.tasks_needed,
        bounded=bounded,
        caveats=[
            *_test_caveats(gap),
            *_side_caveats(a, [a_tasks[task] for task in shared], only_a),
            *_side_caveats(b, [b_tasks[task] for task in shared], only_b),
            *mixed_conditions(db, "(FROM trials WHERE job IN ?)", a.jobs + b.jobs),
        ],
        differing=sorted(differing, key=lambda row: (row.delta, row.task)),
        only_a_tasks=only_a,
        only_b_tasks=only_b,
    )


def _by_task(db: Connection, side: Side) -> dict[str, TaskResult]:
    rows = db.execute(
        """
        SELECT task, avg(coalesce(reward, 0)), count(*), count(reward), max((job, trial))
        FROM trials WHERE job IN ? GROUP BY task
        """,
        [side.jobs],
    ).fetchall()
    return {task: TaskResult(mean, n, scored, *latest) for task, mean, n, scored, latest in rows}


def _test_caveats(gap: PairedGap) -> list[str]:
    if gap.is_clear or gap.interval is None or gap.interval.low <= 0 <= gap.interval.high:
        return []
    return ["The interval leaves out 0, but the exact test decides: it is safer on so few tasks."]


def _side_caveats(side: Side, paired: list[TaskResult], alone: list[str]) -> list[str]:
    caveats = []
    trials, scored = sum(task.trials for task in paired), sum(task.scored for task in paired)
    if scored < trials:
        caveats.append(
            f"{side.label}: {scored:,} of {trials:,} trials scored; the rest count as 0."
        )
    if alone:
        caveats.append(f"Tasks that only {side.label} ran ({len(alone):,}) are left out.")
    return caveats


def _verdict(gap: PairedGap, a: str, b: str, bounded: bool) -> str:
    def amount(value: float) -> str:
        return f"{100 * abs(value):.1f} points" if bounded else f"{abs(value):.4g}"

    tasks = f"{gap.tasks:,} shared task{'s' if gap.tasks > 1 else ''}"
    if gap.is_clear:
        better, worse = (b, a) if gap.delta > 0 else (a, b)
        p = f"p = {gap.p_value:.3g}" if gap.p_value > 1e-300 else "p < 1e-300"
        return f"{better} is better than {worse} by {amount(gap.delta)} on {tasks} ({p})."
    verdict = f"No clear difference on {tasks} (p = {gap.p_value:.3g})."
    if gap.min_detectable:
        verdict += f" This data could detect a gap of about {amount(gap.min_detectable)}."
    if gap.tasks_needed:
        verdict += (
            f" The gap seen, {amount(gap.delta)}, would take about {gap.tasks_needed:,} tasks"
            " to settle."
        )
    return verdict
