"""Reads the stored job folders: those of runs, and those that hold imported scores."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from warehouse.systems import System
from warehouse.trials import Trial

ROWS_FILE = "results.jsonl"


def read_json(path: Path) -> Any:
    """The file's value, or None where there is no file."""
    return json.loads(path.read_bytes()) if path.is_file() else None


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    if path.is_file():
        with path.open("rb") as lines:
            yield from (json.loads(line) for line in lines if line.strip())


def final_trial(folder: Path) -> Trial | None:
    """The attempt in a folder, unless it was interrupted or has been retried."""
    decision = read_json(folder / "attempt-decision.json")
    if not decision or decision["decision"] != "final":
        return None
    result = read_json(folder / "result.json")
    return Trial(
        task=result["task_name"],
        name=folder.name,
        reward=(result["rewards"] or {}).get("reward"),
        error=result["error"],
        error_category=result["error_category"],
        verifier_error=result["verifier_error"],
        verifier_error_category=result["verifier_error_category"],
        cost_usd=result["agent_result"]["cost_usd"],
        attempts=decision["sequence"],
        folder=folder,
        result=result,
        config=read_json(folder / "config.json"),
    )


def read_job(folder: Path) -> list[Trial]:
    """A job's trials by task. A later attempt replaces an earlier one and is no extra sample."""
    if (folder / ROWS_FILE).is_file():
        return [_from_row(row) for row in read_lines(folder / ROWS_FILE)]
    attempts = filter(None, map(final_trial, folder.glob("*/")))
    kept = {trial.task: trial for trial in sorted(attempts, key=lambda trial: trial.attempts)}
    return [kept[task] for task in sorted(kept)]


def interrupted_attempts(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*/") if not (path / "result.json").exists())


def write_rows(folder: Path, system: System, trials: Iterable[Trial]) -> None:
    """Imported scores, as the rows of BenchFlow's results.jsonl."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ROWS_FILE).open("w", encoding="utf-8") as lines:
        for index, trial in enumerate(trials):
            row = {
                "example_id": index,
                "info": {
                    "schema_version": 1,
                    "task_name": trial.task,
                    "rollout_name": trial.name,
                    "agent": system.agent,
                    "model": system.model,
                    "cost_usd": trial.cost_usd,
                    "repeat": trial.repeat,
                },
                "reward": trial.reward,
                "metrics": {"reward": trial.reward} if trial.scored else {},
                "error": trial.error and {"error": "agent_error", "error_chain_str": trial.error},
            }
            lines.write(json.dumps(row) + "\n")


def _from_row(row: dict[str, Any]) -> Trial:
    info = row["info"]
    error = row["error"]["error_chain_str"] if row["error"] else None
    extras = {key: info[key] for key in ("cost_usd", "repeat")}
    return Trial(info["task_name"], info["rollout_name"], row["reward"], error, **extras)
