"""The Celery worker: trial threads, and the chores that keep the queue honest."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from celery.signals import worker_shutting_down
from django.db import connection

from runner.crew import Crew
from webapp.results.loader import load_all_teams
from webapp.runs import broker
from webapp.runs.queue import DatabaseQueue
from webapp.runs.recovery import open_crew, recover

log = logging.getLogger(__name__)


def run_worker(threads: int, *, until_stdin_closes: bool = False) -> int:
    """Works until a signal comes, and returns the exit code."""
    signals: list[int] = []
    broker.prepare()
    with open_crew(own_runs_only=False) as crew:

        @broker.app.task(name=broker.WORK)
        def work() -> None:
            try:
                crew.work()
            finally:
                connection.close()

        def interrupt_trials(sig: str, **_: Any) -> None:
            signals.append(signal.Signals[sig])
            crew.close()

        worker_shutting_down.connect(interrupt_trials, weak=False)
        chores = [
            _repeat(crew.keep_leases, 0.5, crew.closing),
            _repeat(load_all_teams, 0.2, crew.closing),
            _repeat(lambda: _reconcile(crew, threads), 1, crew.closing),
            _repeat(broker.prune, 60, crew.closing),
        ]
        if until_stdin_closes:
            threading.Thread(target=_follow_parent, daemon=True).start()
        options = ["--pool=threads", f"--concurrency={threads}", "--loglevel=WARNING"]
        solitary = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        try:
            broker.app.worker_main(["--quiet", "worker", *options, *solitary])
        finally:
            crew.close()
            for chore in chores:
                chore.join()
    return 128 + signals[0] if signals else 1


def _reconcile(crew: Crew, threads: int) -> None:
    recover()
    assert isinstance(crew.store, DatabaseQueue)
    broker.wake(min(crew.store.claimable(), threads - len(crew.active)))


def _repeat(chore: Callable[[], None], seconds: float, until: threading.Event) -> threading.Thread:
    def loop() -> None:
        while not until.wait(seconds):
            try:
                chore()
            except Exception:
                log.exception("A worker's chore failed, and will be tried again")
                connection.close()
                until.wait(2)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    return thread


def _follow_parent() -> None:
    """`serve` holds the other end, so this returns even if it is killed outright."""
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
