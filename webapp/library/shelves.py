"""Stores tasks in a team's library, and offers them to the planner."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

from django.db import transaction

from runner.checks import check_task
from runner.formats.config import Dataset, Request
from runner.formats.package import Package, to_zip
from runner.formats.task import read_task
from runner.problems import InputError, Level, Problem, has_errors
from runner.sources import Shelf
from webapp.library.models import Task, TaskVersion
from webapp.teams.models import Team


def pin(team: Team, package: Package) -> int:
    """The id of the stored version with exactly these files."""
    archive = to_zip(package.files)
    version, _ = TaskVersion.objects.defer("archive").get_or_create(
        team=team,
        checksum=hashlib.sha256(archive).hexdigest(),
        defaults={"digest": package.digest, "archive": archive},
    )
    return version.pk


def save_tasks(team: Team, suite: str, packages: Sequence[Package]) -> list[Task]:
    """Saves all of the tasks or, if any has an error, none."""
    problems = [problem for package in packages for problem in check_task(package)]
    seen: dict[str, Package] = {}
    for package in packages:
        if (first := seen.setdefault(package.name, package)) is not package:
            problems.append(Problem(package.origin, None, f"{first.origin} has the same name."))
    if has_errors(problems):
        raise InputError(*problems)
    descriptions = [_description(package) for package in packages]
    with transaction.atomic():
        return [
            Task.objects.update_or_create(
                team=team,
                suite=suite,
                name=package.name,
                defaults={"version_id": pin(team, package), "description": description},
            )[0]
            for package, description in zip(packages, descriptions, strict=True)
        ]


def _description(package: Package) -> str:
    task = read_task(package)
    about = task.header.task.description if task.header.task else ""
    return (about or task.instruction).partition("\n")[0][:300].replace("\0", "")


def suite_names(team: Team) -> list[str]:
    tasks = Task.objects.filter(team=team)
    return list(tasks.order_by("suite").values_list("suite", flat=True).distinct())


@dataclass(frozen=True)
class Library:
    """A config on the site names a suite where a file would name a folder."""

    team: Team

    def find(self, dataset: Dataset) -> Shelf:
        suites = suite_names(self.team)
        path = PurePosixPath(dataset.location)
        folder = path.parent if path.name == "tasks" else path
        names = [dataset.location] if path.is_absolute() else [dataset.location, folder.name]
        if (suite := next((name for name in names if name in suites), None)) is None:
            known = f"Its suites are: {', '.join(suites)}." if suites else "Add a task first."
            message = f"the library has no suite '{dataset.location}'. {known}"
            raise InputError(dataset.place.problem(message, Level.BLOCKER))
        tasks = Task.objects.filter(team=self.team, suite=suite)
        return Shelf(suite, {t.name: partial(_package, t.version_id, t.name) for t in tasks})

    def locate(self, request: Request) -> Request:
        """A Chalk config names only its task; this finds the suite."""
        if request.dialect != "chalk" or request.datasets:
            return request
        place, name = request.place("include"), request.settings.include[0]
        tasks = Task.objects.filter(team=self.team, name=name)
        suites = list(tasks.values_list("suite", flat=True))
        if len(suites) != 1:
            cause = f"is in several suites: {', '.join(suites)}" if suites else "is not there"
            message = f"the task '{name}' was looked up in the library, and {cause}."
            raise InputError(place.problem(message, Level.BLOCKER))
        return replace(request, datasets=(Dataset(suites[0], place),))


def _package(version: int, name: str) -> Package:
    return TaskVersion.objects.get(pk=version).package(name)
