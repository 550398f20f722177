"""Imports tables into a team: all that was named, or nothing."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from django.db import transaction
from django.utils.text import slugify

from runner import files
from warehouse.errors import FileError, RequestError
from warehouse.folders import read_job, write_rows
from warehouse.importers import read_file
from warehouse.importers.columns import Options
from warehouse.importers.rows import MAX_BYTES
from warehouse.importers.scores import ScoredJob, ScoreTable, tally
from warehouse.importers.votes import VoteTable
from webapp.rating.importing import add_votes
from webapp.results.loader import load
from webapp.runs.models import Job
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
    for flag, kind in (("suite", ScoreTable), ("system", ScoreTable), ("study", VoteTable)):
        if getattr(options, flag) and kind not in kinds:
            needed = "scores" if kind is ScoreTable else "votes"
            raise RequestError(f"--{flag} has no effect here: no table holds {needed}.")
    importer = _Importer(team, report)
    try:
        with transaction.atomic():
            Team.objects.select_for_update().get(pk=team.pk)
            for source in sources:
                importer.add(source)
    except BaseException:
        for path in importer.written:
            files.remove(path)
        raise
    load(team)
    return report


class _Importer:
    def __init__(self, team: Team, report: Report) -> None:
        self.team, self.report = team, report
        self.written: list[Path] = []

    def add(self, source: Source) -> None:
        table, report, name = source.table, self.report, PurePath(source.path).name
        if isinstance(table, ScoreTable):
            for job in table.jobs:
                self._add_job(job, name)
            report.suites = sorted({*report.suites, *(job.suite for job in table.jobs)})
        else:
            try:
                report.votes += add_votes(self.team, table, source.path)
            except FileError as error:
                if not source.optional:
                    raise
                report.skipped.append(Skipped(error.path, error.reason))
                return
            report.studies = sorted({*report.studies, table.study})
        report.notes += table.notes
        report.skipped += [Skipped(row.path, row.reason) for row in table.skipped]
        self._keep_original(source)

    def _add_job(self, new: ScoredJob, source: str) -> None:
        agent, model, content_id = new.system.agent or "", new.system.model or "", new.content_id
        earlier = Job.objects.filter(
            team=self.team, run=None, suite=new.suite, agent=agent, model=model
        )
        if earlier.filter(content_id=content_id).exists():
            return
        job = Job(team=self.team, suite=new.suite, agent=agent, model=model, source=source)
        known = 0
        for namesake in earlier.filter(source=source):
            stored = tally(read_job(namesake.folder))
            if tally(new.trials) <= stored:
                return
            if stored <= tally(new.trials):  # The same file, grown.
                job, known = namesake, stored.total()
        if not job.pk and earlier.exists():
            self.report.notes.append(
                f"{new.system.name} already had other results on {new.suite}. These join them."
            )
        readable = slugify(new.system.name.replace("/", " "))[:60]
        job.path, job.content_id = f"imports/{readable}-{content_id[:16]}", content_id
        self.written.append(job.folder)
        write_rows(job.folder, new.system, new.trials)
        self.report.jobs += job.pk is None
        self.report.trials += len(new.trials) - known
        job.loaded = False
        job.save()

    def _keep_original(self, source: Source) -> None:
        copy = self.team.folder / "originals" / hashlib.sha256(source.data).hexdigest()
        if not copy.exists():
            self.written.append(copy)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(source.data)
