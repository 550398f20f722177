"""One trial in full: its row in the warehouse, and the long text in its folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner.files import walk
from warehouse import catalog
from warehouse.errors import NotFoundError
from warehouse.folders import read_json, read_lines
from warehouse.store import Store


@dataclass(frozen=True)
class TrialFile:
    path: str
    bytes: int


@dataclass(frozen=True)
class TrialDetails:
    trial: dict[str, Any]
    # An imported score has no folder, and so none of these.
    result: dict[str, Any] | None = None
    prompts: list[str] = field(default_factory=list)
    trajectory: list[dict[str, Any]] = field(default_factory=list)
    verifier_output: str | None = None
    files: list[TrialFile] = field(default_factory=list)


def trial_details(store: Store, job_id: int, name: str) -> TrialDetails:
    row, folder = catalog.trial(store, job_id, name), _folder(store, job_id, name)
    if not folder.is_dir():
        return TrialDetails(row)
    output = folder / "verifier" / "test-stdout.txt"
    return TrialDetails(
        trial=row,
        result=read_json(folder / "result.json"),
        prompts=read_json(folder / "prompts.json"),
        trajectory=list(read_lines(folder / "trajectory" / "acp_trajectory.jsonl")),
        verifier_output=output.read_bytes().decode(errors="replace") if output.exists() else None,
        files=[TrialFile(n, path.stat().st_size) for n, path in sorted(_files(folder).items())],
    )


def file_of_trial(store: Store, job_id: int, name: str, file: str) -> Path:
    """Looks the name up among the trial's files, and never joins it to a path."""
    catalog.trial(store, job_id, name)
    folder = _folder(store, job_id, name)
    if folder.is_dir() and (path := _files(folder).get(file)):
        return path
    raise NotFoundError("file", file)


def _folder(store: Store, job_id: int, name: str) -> Path:
    [job] = store.rows("SELECT path FROM jobs WHERE id = ?", job_id)
    return Path(job["path"], name)


def _files(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in walk(folder)}
