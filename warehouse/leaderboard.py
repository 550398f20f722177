"""A suite's leaderboard."""

from dataclasses import dataclass

import numpy as np

from warehouse.catalog import require_suite
from warehouse.stats.ranks import Rank, ranks
from warehouse.stats.score import Floats, score
from warehouse.store import Connection, Store, rows_of
from warehouse.tables import Row

RANKED_COVERAGE = 0.9


@dataclass(frozen=True)
class Standing:
    system: str
    system_id: str
    tasks: int
    trials: int
    scored: int
    score: float | None
    se: float | None
    ci_low: float | None
    ci_high: float | None
    rank: int | None
    rank_low: int | None
    rank_high: int | None
    cost_usd: float | None
    passed: int
    control: bool
    partial: bool


@dataclass(frozen=True)
class Leaderboard:
    suite: str
    rows: list[Standing]
    tasks: int
    bounded: bool  # Rewards lie within 0..1, so scores read as percentages.
    scored_only: bool
    common_tasks: bool
    caveats: list[str]


def leaderboard(
    store: Store, suite: str, *, scored_only: bool = False, common_tasks: bool = False
) -> Leaderboard:
    return store.read(lambda db: _leaderboard(db, suite, scored_only, common_tasks))


def _leaderboard(db: Connection, suite: str, scored_only: bool, common_tasks: bool) -> Leaderboard:
    require_suite(db, suite)
    db.execute(
        """
        CREATE TEMP TABLE cells AS
        SELECT system_id, task, count(*) AS trials, count(reward) AS scored,
               count(*) FILTER (reward = 1) AS passed, count(*) FILTER (cut_off) AS cut_off,
               avg(CASE WHEN $2 THEN reward ELSE coalesce(reward, 0) END) AS mean,
               bool_and(coalesce(reward, 0) BETWEEN 0 AND 1) AS bounded, sum(cost_usd) AS cost,
               bool_or(cost_usd IS NULL AND reward IS NOT NULL) AS unpriced
        FROM trials WHERE suite = $1 GROUP BY ALL
        """,
        [suite, scored_only],
    )
    if common_tasks:
        db.execute("""
            CREATE TEMP VIEW contenders AS FROM cells SEMI JOIN (FROM jobs WHERE NOT control)
                USING (system_id);
            DELETE FROM cells WHERE task NOT IN (
                SELECT task FROM contenders GROUP BY task
                HAVING count(mean) = (SELECT count(DISTINCT system_id) FROM contenders)
            ) AND EXISTS (FROM contenders)
        """)
    systems = rows_of(
        db,
        """
        SELECT system_id, system, control, count(mean) AS tasks, sum(trials) AS trials,
               sum(scored) AS scored, sum(passed) AS passed, sum(cut_off) AS cut_off,
               bool_and(bounded) AS bounded, if(bool_or(unpriced), NULL, sum(cost)) AS cost_usd
        FROM cells JOIN (SELECT DISTINCT system_id, system, control FROM jobs) USING (system_id)
        GROUP BY ALL ORDER BY system_id
        """,
    )
    means = _task_means(db, len(systems))
    bounded = all(system["bounded"] for system in systems)
    rows = _standings(systems, means, bounded)
    caveats = _caveats(db, suite, systems, scored_only)
    if not rows and common_tasks:
        caveats.append("No task was run by every system.")
    ranked = {row.system_id for row in rows if row.rank}
    ran = ~np.isnan(means[[system["system_id"] in ranked for system in systems]])
    if len(ran) and (shared := ran.all(axis=0).sum()) < (either := ran.any(axis=0).sum()):
        caveats.append(
            f"The ranked systems share {shared:,} of their {either:,} tasks, so their scores cover"
            " different ones. Switch to common tasks to compare like with like."
        )
    return Leaderboard(suite, rows, means.shape[1], bounded, scored_only, common_tasks, caveats)


def _task_means(db: Connection, systems: int) -> Floats:
    cells = db.execute("""
        SELECT dense_rank() OVER (ORDER BY system_id) - 1 AS system,
               dense_rank() OVER (ORDER BY task) - 1 AS task, coalesce(mean, 'NaN') AS mean
        FROM cells
    """).fetchnumpy()
    rows, columns = np.asarray(cells["system"]), np.asarray(cells["task"])
    means = np.full((systems, int(columns.max(initial=-1)) + 1), np.nan)
    means[rows, columns] = cells["mean"]
    return means


def _standings(systems: list[Row], means: Floats, bounded: bool) -> list[Standing]:
    scores = [
        score(row[~np.isnan(row)], bounded=bounded) if system["tasks"] else None
        for system, row in zip(systems, means, strict=True)
    ]
    # An oracle that checked the whole suite must not unrank models that ran a part of it.
    coverage = [system["tasks"] for system in systems if not system["control"]]
    enough = max(1, RANKED_COVERAGE * max(coverage, default=0))
    ranked = {
        i: result.mean
        for i, (system, result) in enumerate(zip(systems, scores, strict=True))
        if result and system["tasks"] >= enough and not system["control"]
    }
    places: dict[int, Rank] = dict(
        zip(ranked, ranks(list(ranked.values()), means[list(ranked)]), strict=True)
    )
    standings = []
    for i, (system, result) in enumerate(zip(systems, scores, strict=True)):
        interval, place = result.interval if result else None, places.get(i)
        counts = ("system", "system_id", "tasks", "trials", "scored", "passed", "control")
        standings.append(
            Standing(
                **{name: system[name] for name in counts},
                score=result.mean if result else None,
                se=result.se if result else None,
                ci_low=interval.low if interval else None,
                ci_high=interval.high if interval else None,
                rank=place.rank if place else None,
                rank_low=place.best if place else None,
                rank_high=place.worst if place else None,
                cost_usd=system["cost_usd"],
                partial=system["tasks"] < enough,
            )
        )
    return sorted(standings, key=lambda row: (row.partial, -round(row.score or 0, 12), row.system))


def _caveats(db: Connection, suite: str, systems: list[Row], scored_only: bool) -> list[str]:
    caveats = []
    if unscored := sum(system["trials"] - system["scored"] for system in systems):
        rule = "are left out" if scored_only else "count as 0"
        caveats.append(f"Trials without a score ({unscored:,}) {rule}.")
    for system in systems:
        if system["cut_off"]:
            caveats.append(
                f"{system['system']} was cut off at its output limit in {system['cut_off']:,}"
                f" of {system['trials']:,} trials."
            )
    return caveats + mixed_conditions(db, "(FROM trials WHERE suite = ?)", suite)


def mixed_conditions(db: Connection, source: str, *parameters: object) -> list[str]:
    """What differs among some trials without making them different systems."""
    [found] = rows_of(
        db,
        f"""
        WITH chosen AS NOT MATERIALIZED (FROM {source}) SELECT
        (SELECT list(task ORDER BY task) FROM (
            SELECT task FROM chosen GROUP BY task HAVING min(task_digest) < max(task_digest)
        )) AS changed,
        (SELECT list(DISTINCT sandbox) FROM chosen WHERE sandbox IS NOT NULL) AS sandboxes,
        (SELECT list(system ORDER BY system) FROM (
            SELECT system FROM chosen GROUP BY system HAVING min(model_served) < max(model_served)
        )) AS served
        """,
        *parameters,
    )
    caveats = []
    if changed := found["changed"]:
        more = f" and {len(changed) - 5:,} more" if len(changed) > 5 else ""
        caveats.append(f"These tasks ran in more than one version: {', '.join(changed[:5])}{more}.")
    if len(found["sandboxes"] or []) > 1:
        caveats.append(f"The sandboxes differ: {', '.join(sorted(found['sandboxes']))}.")
    return caveats + [f"More than one model answered for {s}." for s in found["served"] or []]
