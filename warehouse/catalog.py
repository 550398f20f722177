"""Lists of what the warehouse holds."""

from dataclasses import dataclass
from datetime import datetime

from warehouse.errors import NotFoundError
from warehouse.store import Connection, Store, rows_of
from warehouse.tables import Row


@dataclass(frozen=True)
class SuiteEntry:
    suite: str
    systems: int
    tasks: int
    trials: int
    updated_at: datetime


@dataclass(frozen=True)
class JobEntry:
    id: int
    suite: str
    system: str
    system_id: str
    trials: int
    scored: int
    score: float | None
    bounded: bool  # Whether the suite's rewards lie within 0..1.
    run: int | None
    source: str
    path: str
    created_at: datetime


def suites(store: Store) -> list[SuiteEntry]:
    rows = store.rows("""
        SELECT t.suite, count(DISTINCT t.system_id) AS systems, count(DISTINCT task) AS tasks,
               count(*) AS trials, max(created_at) AS updated_at
        FROM trials t JOIN jobs j ON j.id = t.job GROUP BY 1 ORDER BY updated_at DESC, 1
    """)
    return [SuiteEntry(**row) for row in rows]


def require_suite(db: Connection, suite: str) -> None:
    known = [row["suite"] for row in rows_of(db, "SELECT DISTINCT suite FROM jobs")]
    if suite not in known:
        raise NotFoundError("suite", suite, known)


def jobs(store: Store, suite: str | None = None) -> list[JobEntry]:
    rows = store.rows(
        """
        WITH tasks AS (
            SELECT job, count(*) AS trials, count(reward) AS scored,
                   avg(coalesce(reward, 0)) AS mean, bool_and(reward BETWEEN 0 AND 1) AS bounded
            FROM trials WHERE $1 IS NULL OR suite = $1 GROUP BY job, task
        ), totals AS (
            SELECT job, sum(trials) AS trials, sum(scored) AS scored, avg(mean) AS score,
                   bool_and(bounded) AS bounded
            FROM tasks GROUP BY job
        )
        SELECT id, suite, system, system_id, coalesce(trials, 0) AS trials,
               coalesce(scored, 0) AS scored, score, run, source, path, created_at,
               bool_and(coalesce(bounded, true)) OVER (PARTITION BY suite) AS bounded
        FROM jobs LEFT JOIN totals ON job = id WHERE $1 IS NULL OR suite = $1 ORDER BY id DESC
        """,
        suite,
    )
    return [JobEntry(**row) for row in rows]


def job(store: Store, job_id: int) -> JobEntry:
    for row in store.rows("SELECT suite FROM jobs WHERE id::TEXT = ?", str(job_id)):
        return next(entry for entry in jobs(store, row["suite"]) if entry.id == job_id)
    raise NotFoundError("job", job_id)


def trials(store: Store, job_id: int, offset: int = 0, limit: int = 2**31) -> list[Row]:
    sql = "FROM trials WHERE job = ? ORDER BY task, trial LIMIT ? OFFSET ?"
    return store.rows(sql, job_id, limit, offset)


def trial(store: Store, job_id: int, name: str) -> Row:
    for row in store.rows("FROM trials WHERE job::TEXT = ? AND trial = ?", str(job_id), name):
        return row
    raise NotFoundError("trial", name)
