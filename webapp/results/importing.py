"""Imports tables into a team: all that was named, or nothing."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from django.db import transaction

from runner import files
from warehouse.errors import FileError, RequestError
from warehouse.importers import read_file
from warehouse.importers.columns import Options
from warehouse.importers.rows import MAX_BYTES
from warehouse.importers.scores import ScoreTable
from warehouse.importers.votes import VoteTable
from webapp.rating.importing import add_votes
from webapp.results.imported_jobs import JobWriter
from webapp.results.loader import load
from webapp.teams.models import Team

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass
class Report:
    """What was new."""

    jobs: int = 0
    trials: int = 0
    votes: int = 0
    comparisons: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    suites: list[str] = field(default_factory=list)
    studies: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Source:
    path: str
    data: bytes
    table: ScoreTable | VoteTable
    optional: bool = False  # Found in a folder, not named: a fault skips it.


def import_paths(team: Team, paths: Iterable[Path], options: Options) -> Report:
    report = Report()
    sources = [source for path in paths for source in _sources(path, options, report)]
    if not sources:
        reasons = "".join(f"\n{item.path}: {item.reason}" for item in report.skipped[:20])
        raise RequestError(f"There is no table of scores or votes to import.{reasons}")
    return _store(team, sources, options, report)


def import_upload(team: Team, name: str, data: bytes, options: Options) -> Report:
    return _store(team, [Source(name, data, read_file(data, name, options))], options, Report())


def _sources(path: Path, options: Options, report: Report) -> Iterator[Source]:
    if not path.is_dir():
        yield _read(path, options, optional=False)
        return
    for found in sorted(filter(Path.is_file, path.rglob("*"))):
        if any(part.startswith(".") for part in found.relative_to(path).parts):
            continue
        try:
            if found.suffix.lower() not in TABLE_SUFFIXES:
                raise FileError(str(found), None, "not a CSV, TSV or JSONL file.")
            yield _read(found, options, optional=True)
        except FileError as error:
            report.skipped.append(Skipped(error.path, error.reason))


def _read(path: Path, options: Options, *, optional: bool) -> Source:
    name = str(path).encode(errors="replace").decode()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise FileError(name, None, "the file is larger than the limit of 512 MiB. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise FileError(name, None, f"{error.strerror}.") from None
    return Source(name, data, read_file(data, name, options), optional)


def _store(team: Team, sources: list[Source], options: Options, report: Report) -> Report:
    kinds = {type(source.table) for source in sources}
    for flag in ("suite", "system", "repeats", "replace", "study"):
        kind, needed = (VoteTable, "votes") if flag == "study" else (ScoreTable, "scores")
        if getattr(options, flag) and kind not in kinds:
            raise RequestError(f"--{flag} has no effect here: no table holds {needed}.")
    jobs = JobWriter(team, options)
    try:
        with transaction.atomic():
            Team.objects.select_for_update().get(pk=team.pk)
            stored = [source for source in sources if _add(source, jobs, report)]
            for source in stored:
                _keep_original(team, source.data)
    except BaseException:
        for folder in jobs.folders:
            files.remove(folder)
        raise
    report.jobs, report.trials = jobs.new_jobs, jobs.new_trials
    report.notes += jobs.notes
    load(team)
    return report


def _add(source: Source, jobs: JobWriter, report: Report) -> bool:
    table = source.table
    if isinstance(table, ScoreTable):
        for job in table.jobs:
            jobs.add(job, source.path)
        report.suites = sorted({*report.suites, *(job.suite for job in table.jobs)})
    else:
        try:
            added = add_votes(jobs.team, table, source.path)
        except FileError as error:
            if not source.optional:
                raise
            report.skipped.append(Skipped(error.path, error.reason))
            return False
        report.votes += added
        if not added:
            report.notes.append(f"{source.path}: the study already holds exactly these votes.")
        report.studies = sorted({*report.studies, table.study})
    report.notes += table.notes
    report.skipped += [Skipped(row.path, row.reason) for row in table.skipped]
    return True


def _keep_original(team: Team, data: bytes) -> None:
    copy = team.folder / "originals" / hashlib.sha256(data).hexdigest()
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(data)
