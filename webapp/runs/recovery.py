"""Clears up after processes that died, and after one's own."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from runner import sandboxes
from runner.crew import Crew
from runner.sandboxes import Site
from runner.scratch import Scratch
from webapp import paths
from webapp.runs.ending import finish_if_over, stop_run
from webapp.runs.models import Run
from webapp.runs.queue import DatabaseQueue, take_back

log = logging.getLogger(__name__)


@contextmanager
def open_crew(*, own_runs_only: bool, hidden: Iterable[Path] = ()) -> Iterator[Crew]:
    recover()
    scratch = Scratch.open(settings.TRIALBOOK_HOME / "scratch")
    queue = DatabaseQueue(scratch.owner, scratch.folder, scratch.owner if own_runs_only else "")
    out_of_sight = (settings.TRIALBOOK_HOME, paths.ASSETS / "examples", *hidden)
    try:
        yield Crew(queue, Site(scratch, out_of_sight))
    finally:
        _clear_up(scratch)


def recover() -> None:
    # A process on this machine is known dead by its lock; any other, by its lease.
    for scratch in Scratch.abandoned(settings.TRIALBOOK_HOME / "scratch"):
        _clear_up(scratch)
    with _apart("A lapsed lease could not be ended"):
        take_back(Q(lease_expires_at__lt=timezone.now()))
    for run_id in list(Run.objects.filter(finished_at=None).values_list("pk", flat=True)):
        with _apart(f"Run {run_id} could not be finished"):
            finish_if_over(run_id)


def _clear_up(scratch: Scratch) -> None:
    with _apart(f"{scratch.folder} is left for a later sweep"):
        take_back(Q(worker=scratch.owner))
        own = Run.objects.filter(owner=scratch.owner, finished_at=None)
        for run_id in list(own.values_list("pk", flat=True)):
            stop_run(run_id, Run.State.INTERRUPTED)
        sandboxes.sweep(scratch)
        scratch.remove()


_reported: set[str] = set()


@contextmanager
def _apart(failure: str) -> Iterator[None]:
    """One thing that cannot be cleared up must not stop every other run. It is reported once."""
    try:
        yield
    except Exception as error:  # noqa: BLE001
        if failure not in _reported:
            _reported.add(failure)
            log.warning("%s: %s", failure, error)
