"""The warehouse's tables, and the rows that go into them."""

import json
from dataclasses import dataclass
from typing import Any

from warehouse.systems import System
from warehouse.trials import Trial

Row = dict[str, Any]


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, str]
    key: tuple[str, ...]  # New rows replace the old ones that share it.
    shard_by: str | None


def _columns(declaration: str) -> dict[str, str]:
    return dict(column.split() for column in declaration.split(","))


JOBS = Table(
    "jobs",
    _columns(
        "id BIGINT, suite TEXT, system TEXT, system_id TEXT, agent TEXT, model TEXT, settings TEXT,"
        "control BOOLEAN, run BIGINT, source TEXT, path TEXT, created_at TIMESTAMP"
    ),
    key=("id",),
    shard_by=None,
)
TRIALS = Table(
    "trials",
    _columns(
        "job BIGINT, task TEXT, trial TEXT, reward DOUBLE, outcome TEXT, error TEXT,"
        "error_category TEXT, cut_off BOOLEAN, attempts INTEGER, task_digest TEXT, sandbox TEXT,"
        "model_served TEXT, input_tokens BIGINT, output_tokens BIGINT, cost_usd DOUBLE,"
        "duration_sec DOUBLE"
    ),
    key=("job", "task"),
    shard_by="job",
)
VOTES = Table(
    "votes",
    _columns(
        "id BIGINT, study_id BIGINT, study TEXT, task TEXT, left_system TEXT, right_system TEXT,"
        "choice TEXT, rater TEXT, rater_kind TEXT"
    ),
    key=("id",),
    shard_by="study_id",
)
TABLES = (JOBS, TRIALS, VOTES)

# A label can change when another system arrives, so trials take theirs from the job.
VIEWS = {
    "jobs": "FROM stored_jobs",
    "votes": "FROM stored_votes",
    "trials": """
        SELECT j.suite, t.job, j.system, j.system_id, t.* EXCLUDE (job)
        FROM stored_trials t JOIN stored_jobs j ON j.id = t.job
    """,
}


def system_columns(system: System) -> Row:
    return {
        "system_id": system.id,
        "agent": system.agent,
        "model": system.model,
        "settings": json.dumps(system.settings, sort_keys=True),
        "control": system.control is not None,
    }


def system_of(job: Row) -> System:
    return System(job["agent"], job["model"], json.loads(job["settings"]))


def trial_row(job: int, trial: Trial) -> Row:
    served = (trial.result.get("settings_sent") or {}).get("models_served") or {}
    error = trial.error or trial.verifier_error
    return {
        "job": job,
        "task": trial.task,
        "trial": trial.name,
        "reward": trial.reward,
        "outcome": trial.outcome,
        "error": error and error[:500],
        "error_category": trial.error_category or trial.verifier_error_category,
        "cut_off": trial.result.get("cut_off"),
        "attempts": trial.attempts,
        "task_digest": trial.result.get("task_digest"),
        "sandbox": trial.config.get("environment"),
        "model_served": ", ".join(sorted(served)) or None,
        "input_tokens": trial.usage.get("n_input_tokens"),
        "output_tokens": trial.usage.get("n_output_tokens"),
        "cost_usd": trial.cost_usd,
        "duration_sec": trial.timing.get("total"),
    }
