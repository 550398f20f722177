"""Where a plan's tasks come from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from runner.formats.config import Dataset
from runner.formats.package import Package, absolute, read_folder, task_folders
from runner.problems import InputError, Level


@dataclass(frozen=True)
class Shelf:
    """A suite's tasks by name. Only those that a run selects are read."""

    suite: str
    tasks: Mapping[str, Callable[[], Package]]


class TaskSource(Protocol):
    def find(self, dataset: Dataset) -> Shelf: ...


@dataclass(frozen=True)
class Folders:
    """The host's folders. A config's path is tried beside the config, then from here."""

    config_folder: Path = Path()

    def find(self, dataset: Dataset) -> Shelf:
        path = Path(dataset.location).expanduser()
        if not dataset.from_flag and (self.config_folder / path).exists():
            path = self.config_folder / path
        if not (folders := task_folders(path)):
            cause = "holds no task.md, nor folders with one" if path.exists() else "does not exist"
            message = f"'{dataset.location}' {cause}."
            raise InputError(dataset.place.problem(message, Level.BLOCKER))
        parent = absolute(folders[0]).parent
        suite = (parent.parent.name if parent.name == "tasks" else parent.name) or "tasks"
        return Shelf(suite, {absolute(f).name: partial(read_folder, f) for f in folders})
