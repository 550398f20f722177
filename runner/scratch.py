"""A process's temporary folder. Its lock tells others whether the process still lives."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from runner import files


@dataclass(frozen=True)
class Scratch:
    folder: Path
    lock: FileLock

    @property
    def owner(self) -> str:
        return self.folder.name

    @classmethod
    def open(cls, root: Path) -> "Scratch":
        root.mkdir(parents=True, exist_ok=True)
        scratch = cls._at(root / secrets.token_hex(8))
        scratch.lock.acquire()  # Before the folder exists, so that no sweep finds it unlocked.
        scratch.folder.mkdir(mode=0o700)
        return scratch

    @classmethod
    def abandoned(cls, root: Path) -> Iterator["Scratch"]:
        """The folders of dead processes, each locked while the caller clears up after it."""
        for folder in root.glob("*/"):
            scratch = cls._at(folder)
            try:
                scratch.lock.acquire(timeout=0)
            except Timeout:
                continue
            try:
                yield scratch
            finally:
                scratch.lock.release()

    @classmethod
    def _at(cls, folder: Path) -> "Scratch":
        return cls(folder, FileLock(folder.with_suffix(".lock"), thread_local=False))

    def remove(self) -> None:
        files.remove(self.folder)
        Path(self.lock.lock_file).unlink(missing_ok=True)
        self.lock.release()
