"""Stores imported scores as jobs, and decides what is new, grown or changed."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from django.utils.text import slugify

from warehouse.errors import FileError
from warehouse.folders import read_job, write_rows
from warehouse.importers.columns import Options
from warehouse.importers.scores import ScoredJob, continues, overlaps
from webapp.runs.models import Job
from webapp.teams.models import Team


@dataclass
class JobWriter:
    """The jobs of one import. Use it inside a transaction."""

    team: Team
    options: Options
    new_jobs: int = 0
    new_trials: int = 0
    notes: list[str] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    touched: set[int] = field(default_factory=set)

    def add(self, new: ScoredJob, path: str) -> None:
        name, content_id = PurePath(path).name, new.content_id
        identity = {"agent": new.system.agent or "", "model": new.system.model or ""}
        earlier = list(Job.objects.filter(team=self.team, run=None, suite=new.suite, **identity))
        same = next((job for job in earlier if content_id in job.content_ids), None)
        if same and not (self.options.replace and same.source == name):
            if same.source != name or same.pk in self.touched:
                self.notes.append(
                    f"{path}: the results of {new.system.name} equal those of job {same.pk}, and"
                    " were not added. If they are another repeat, give them a trial column."
                )
            self.touched.add(same.pk)
            return
        # Files of one name in one import are different files, not versions of one.
        versions = [job for job in earlier if job.source == name and job.pk not in self.touched]
        job = self._earlier_version(new, path, versions)
        if job is None:
            job = Job(team=self.team, suite=new.suite, source=name, **identity)
            self.new_jobs += 1
            if earlier:
                self.notes.append(
                    f"{new.system.name} already had other results on {new.suite}. These join them."
                )
        readable = slugify(new.system.name.replace("/", " "))[:60]
        # Always a new folder: a failed import removes its own, and must leave the earlier one.
        job.path, job.loaded = f"imports/{readable}-{secrets.token_hex(8)}", False
        job.content_ids.append(content_id)
        self.folders.append(job.folder)
        write_rows(job.folder, new.system, new.trials)
        job.save()
        self.touched.add(job.pk)
        self.new_trials += len(new.trials)

    def _earlier_version(self, new: ScoredJob, path: str, versions: list[Job]) -> Job | None:
        """The job that these rows take the place of, if any."""
        stored = [(job, read_job(job.folder)) for job in reversed(versions)]
        for job, trials in stored:
            if continues(new.trials, trials):
                self.new_trials -= len(trials)
                self.notes.append(f"Job {job.pk} ({new.system.name}) was brought up to date.")
                return job
        for job, trials in stored:
            if self.options.replace:
                self.notes.append(f"Job {job.pk} ({new.system.name}) was replaced.")
                job.content_ids = []
                return job
            if overlaps(new.trials, trials) and not self.options.repeats:
                raise FileError(
                    path,
                    None,
                    f"job {job.pk} came from a file of this name, with other results for"
                    f" {new.system.name} on the same tasks. Pass --replace if these correct them,"
                    " or --repeats if they are more trials.",
                )
        return None
