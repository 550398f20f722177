"""A job as BenchFlow's job document, version 2."""

import hashlib
import json
from collections import Counter
from pathlib import Path
from typing import IO, Any

from warehouse.exports import figures
from warehouse.folders import ROWS_FILE, interrupted_attempts, read_job, read_json, read_lines
from warehouse.systems import System
from warehouse.trials import Trial

_TOKENS = ("n_input_tokens", "n_output_tokens", "n_cache_read_tokens", "n_cache_creation_tokens")


def write_job_document(folder: Path, system: System, out: IO[bytes]) -> None:
    """Paths are relative to the job's parent, as in its zip. Trials are written one at a time."""
    trials = read_job(folder)
    counts = figures.denominators(trials)
    agent_trials = [] if system.control else trials
    timing: Counter[str] = Counter()
    for trial in agent_trials:
        timing.update(trial.timing)
    group = {"agent": system.agent, "model": system.model, "denominators": counts}
    document = {
        "kind": "benchflow.job",
        "schema_version": 2,
        "schema_minor": 1,
        "path": folder.name,
        "job_kind": "evaluation" if (folder / "evaluation.json").exists() else "directory",
        "denominators": counts,
        "denominators_with_controls": counts,
        "solve_rates": figures.solve_rates(trials),
        "scoring": figures.scoring(trials),
        "cost_usd": figures.known_sum([trial.cost_usd for trial in trials]),
        "groups": [group] if agent_trials else [],
        "error_categories": figures.error_categories(agent_trials),
        "timing_totals": {phase: round(seconds, 3) for phase, seconds in timing.items()},
        "interrupted": [_interrupted(path) for path in interrupted_attempts(folder)],
        "summary": read_json(folder / "summary.json"),
    }
    out.write(_strict(document)[:-1] + b', "trials": [')
    for index, trial in enumerate(trials):
        out.write((b",\n" if index else b"\n") + _strict(_trial(trial, index, system, folder)))
    out.write(b"\n]}\n")


def _strict(value: Any) -> bytes:
    return json.dumps(value, allow_nan=False).encode()


def _trial(trial: Trial, row: int, system: System, job: Path) -> dict[str, Any]:
    result, folder = trial.result, trial.folder
    return {
        "kind": "benchflow.trial",
        "schema_version": 1,
        "schema_minor": 3,
        "path": f"{job.name}/{trial.name if folder else ROWS_FILE}",
        "source": "result.json" if folder else ROWS_FILE,
        "row": None if folder else row,
        "task_name": trial.task,
        "rollout_name": trial.name,
        "agent": system.agent or "",
        "agent_name": system.agent or "",
        "model": system.model,
        "control": system.control,
        "reward": trial.reward,
        "rewards": result.get("rewards") or ({"reward": trial.reward} if trial.scored else None),
        "passed": trial.passed,
        "execution": trial.execution,
        "assessment": trial.assessment,
        "score_outcome": trial.outcome,
        "error": trial.error,
        "error_category": trial.error_category,
        "verifier_error": trial.verifier_error,
        "verifier_error_category": trial.verifier_error_category,
        "attempts": trial.attempts,
        "n_prompts": result.get("n_prompts", 0),
        "n_tool_calls": result.get("n_tool_calls", 0),
        "started_at": result["started_at"].replace(" ", "T") if folder else None,
        "finished_at": result["finished_at"].replace(" ", "T") if folder else None,
        "duration_sec": trial.timing.get("total"),
        "timing": trial.timing,
        "usage": _usage(trial),
        "settings": _settings(trial, system),
        "sandbox": folder and read_json(folder / "sandbox.json"),
        "verifier": folder and _verifier(folder / "verifier"),
        "trajectory": folder and list(read_lines(folder / "trajectory/acp_trajectory.jsonl")),
        "review": None,
        "forks": [],
        "checkpoints": [],
    }


def _usage(trial: Trial) -> dict[str, Any]:
    usage = {key: trial.usage.get(key) for key in (*_TOKENS, "total_tokens", "price_source")}
    source = trial.usage.get("usage_source", "unavailable")
    unpriced = "unpriced" if source == "provider_response" else "unavailable"
    status = unpriced if trial.cost_usd is None else "priced"
    return usage | {"cost_usd": trial.cost_usd, "usage_source": source, "cost_status": status}


def _settings(trial: Trial, system: System) -> dict[str, Any]:
    settings = {"model": system.model, "harness": system.agent}
    if not trial.folder:
        return settings
    keys = ("task_digest", "reasoning_effort", "environment", "sandbox_user", "timeout_sec")
    prompts = hashlib.sha256((trial.folder / "prompts.json").read_bytes()).hexdigest()[:16]
    return settings | {key: trial.config[key] for key in keys} | {"prompts_sha256": prompts}


def _verifier(folder: Path) -> dict[str, Any] | None:
    def text(name: str) -> str | None:
        path = folder / name
        return path.read_bytes().decode(errors="replace") if path.is_file() else None

    def value(name: str) -> Any:
        try:  # A verifier may write anything, and the document must stay strict JSON.
            return json.loads(_strict(json.loads(text(name) or "null")))
        except (ValueError, RecursionError):
            return None

    if not folder.is_dir():
        return None
    return {
        "stdout": text("test-stdout.txt"),
        "stderr": text("test-stderr.txt"),
        "reward_text": (text("reward.txt") or "").strip() or None,
        "reward_json": value("reward.json"),
        "reward_details": value("reward-details.json"),
        "ctrf": value("ctrf.json"),
    }


def _interrupted(folder: Path) -> dict[str, Any]:
    config = read_json(folder / "config.json") or {}
    return {
        "path": f"{folder.parent.name}/{folder.name}",
        "task_name": config.get("task_path"),
        "sandbox_id": (read_json(folder / "sandbox.json") or {}).get("sandbox_id"),
        **{key: config.get(key) for key in ("agent", "model", "started_at")},
    }
