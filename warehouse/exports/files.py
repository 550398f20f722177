"""Writes a job or a suite to a file, in the format asked for."""

import csv
import json
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warehouse.catalog import require_suite
from warehouse.errors import NotFoundError, RequestError
from warehouse.exports.job_document import write_job_document
from warehouse.store import Connection, Store, literal, rows_of
from warehouse.tables import Row, system_of

_TRIALS = "FROM trials WHERE job IN ? ORDER BY job, task, trial"


@dataclass(frozen=True)
class Format:
    suffix: str
    media_type: str
    write: Callable[[Connection, list[Row], Path], None]


def export(
    store: Store, format_name: str, target: Path, *, job: int | None, suite: str | None
) -> None:
    def write(db: Connection) -> None:
        if suite is not None:
            require_suite(db, suite)
        jobs = rows_of(db, "FROM jobs WHERE id::TEXT = ? OR suite = ? ORDER BY id", str(job), suite)
        if not jobs:
            raise NotFoundError("job", job)
        chosen.write(db, jobs, target)

    chosen = find_format(format_name)
    store.read(write)


def find_format(name: str) -> Format:
    if name not in FORMATS:
        raise NotFoundError("export format", name, FORMATS)
    return FORMATS[name]


def _job(db: Connection, jobs: list[Row], target: Path) -> None:
    if len(jobs) > 1:
        raise RequestError(f"The job format holds one job, and this suite has {len(jobs)}.")
    with target.open("wb") as out:
        write_job_document(Path(jobs[0]["path"]), system_of(jobs[0]), out)


def _zip(db: Connection, jobs: list[Row], target: Path) -> None:
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for job in jobs:
            folder = Path(job["path"])
            prefix = Path(f"job-{job['id']}" if len(jobs) > 1 else "")
            for path in sorted(filter(Path.is_file, folder.rglob("*"))):
                archive.write(path, prefix / path.relative_to(folder.parent))


def _flat_rows(db: Connection, jobs: list[Row]) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    cursor = db.execute(_TRIALS, [[job["id"] for job in jobs]])
    batches = iter(lambda: cursor.fetchmany(10_000), [])
    return [column[0] for column in cursor.description], (r for batch in batches for r in batch)


def _csv(db: Connection, jobs: list[Row], target: Path) -> None:
    header, rows = _flat_rows(db, jobs)
    with target.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(header)
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe leads it."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell


def _jsonl(db: Connection, jobs: list[Row], target: Path) -> None:
    header, rows = _flat_rows(db, jobs)
    with target.open("w", encoding="utf-8") as out:
        out.writelines(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)


def _parquet(db: Connection, jobs: list[Row], target: Path) -> None:
    copy = f"COPY ({_TRIALS}) TO {literal(target)} (FORMAT parquet, USE_TMP_FILE false)"
    db.execute(copy, [[job["id"] for job in jobs]])


FORMATS = {
    "job": Format("json", "application/json", _job),
    "csv": Format("csv", "text/csv; charset=utf-8", _csv),
    "zip": Format("zip", "application/zip", _zip),
    "jsonl": Format("jsonl", "application/jsonl", _jsonl),
    "parquet": Format("parquet", "application/vnd.apache.parquet", _parquet),
}
