"""Verdicts on tasks and configs, from the same readers that a launch uses."""

from collections.abc import Callable
from dataclasses import replace

from runner.formats.fake_model import read_scripts
from runner.formats.package import Package
from runner.formats.task import read_task
from runner.plan import Plan
from runner.problems import InputError, Level, Problem


def check_task(package: Package) -> list[Problem]:
    problems: list[Problem] = []
    try:
        problems += read_task(package).problems
    except InputError as error:
        problems += error.problems
    try:
        read_scripts(package)
    except InputError as error:
        problems += error.problems
    return problems


def check_config(path: str, make_plan: Callable[[], Plan]) -> list[Problem]:
    try:
        plan = make_plan()
    except InputError as error:
        # A fault in one of its tasks stops the launch, but is not the config's own.
        return [
            replace(p, level=Level.BLOCKER) if p.path != path and p.stops_launch else p
            for p in error.problems
        ]
    return [*plan.warnings, *plan.obstacles]
