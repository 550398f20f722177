"""Keeps a team's warehouse in step with the database and the job folders, which are the truth."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Max, QuerySet
from filelock import Timeout

from warehouse.folders import final_trial, read_job
from warehouse.store import Store
from warehouse.tables import Row, system_columns, trial_row
from webapp.rating.models import Vote
from webapp.runs.models import Job, Trial
from webapp.teams.models import Team

TRIALS_AT_ONCE = 5000


def current_store(team: Team) -> Store:
    """The warehouse, with all that was finished, unless a long load holds it."""
    return load(team, patience=2)


def load_all_teams() -> None:
    behind: set[int] = set()
    for model in (Job, Trial, Vote):
        behind.update(model.objects.filter(loaded=False).values_list("team", flat=True).distinct())
    for team in Team.objects.filter(pk__in=behind):
        load(team, patience=0)


def load(team: Team, patience: float = -1) -> Store:
    """Waits `patience` seconds for another loader to finish; by default, as long as it takes."""
    store = _store(team)
    try:
        if not store.is_current:
            with store.lock:  # Without tables there is nothing true to show meanwhile.
                if not store.is_current:
                    _write_everything(team, store)
        if _is_behind(team):
            with store.lock.acquire(timeout=patience):
                while _write_changes(team, store):
                    pass
    except Timeout:
        pass
    return store


def rebuild(team: Team) -> Store:
    store = _store(team)
    with store.lock:
        _write_everything(team, store)
    return load(team)


def _store(team: Team) -> Store:
    return Store(team.folder / "warehouse")


def _is_behind(team: Team) -> bool:
    return any(m.objects.filter(team=team, loaded=False).exists() for m in (Job, Trial, Vote))


def _write_everything(team: Team, store: Store) -> None:
    jobs = list(Job.objects.filter(team=team).select_related("team", "run"))
    votes = _vote_rows(Vote.objects.filter(team=team))
    store.write(list(map(_job_row, jobs)), _trial_rows(jobs), votes, from_scratch=True)


def _write_changes(team: Team, store: Store) -> bool:
    """Says whether more trials are waiting. Loading a row twice does no harm."""
    # Trials first: the job of any trial seen here is then seen too.
    waiting = Trial.objects.filter(team=team, loaded=False).select_related("job__team")
    trials = list(waiting[:TRIALS_AT_ONCE])
    jobs = list(Job.objects.filter(team=team, loaded=False).select_related("team", "run"))
    votes = Vote.objects.filter(team=team, loaded=False)
    votes = votes.filter(pk__lte=votes.aggregate(last=Max("pk"))["last"] or 0)

    imported = [job for job in jobs if job.run is None]

    def trial_rows() -> Iterator[Row]:
        yield from _trial_rows(imported)
        for trial in trials:
            if result := final_trial(trial.job.folder / trial.result_name):
                yield trial_row(trial.job_id, result)

    store.write(
        list(map(_job_row, jobs)),
        trial_rows(),
        _vote_rows(votes),
        whole_jobs=[job.pk for job in imported],
    )
    # A row that changed meanwhile stays unloaded.
    names = [trial.result_name for trial in trials]
    Trial.objects.filter(team=team, loaded=False, result_name__in=names).update(loaded=True)
    for start in range(0, len(jobs), TRIALS_AT_ONCE):
        paths = [job.path for job in jobs[start : start + TRIALS_AT_ONCE]]
        Job.objects.filter(team=team, loaded=False, path__in=paths).update(loaded=True)
    votes.update(loaded=True)
    return len(trials) == TRIALS_AT_ONCE


def _job_row(job: Job) -> Row:
    return system_columns(job.system) | {
        "id": job.pk,
        "suite": job.suite,
        "run": job.run_id,
        "source": job.run.name if job.run else job.source,
        "path": str(job.folder),
        "created_at": job.created_at.replace(tzinfo=None),
    }


def _trial_rows(jobs: Iterable[Job]) -> Iterator[Row]:
    return (trial_row(job.pk, trial) for job in jobs for trial in read_job(job.folder))


def _vote_rows(votes: QuerySet[Vote]) -> Iterator[Row]:
    plain = (
        "id",
        "study_id",
        "task",
        "left_system",
        "right_system",
        "choice",
        "rater",
        "rater_kind",
    )
    rows: Iterable[tuple[Any, ...]] = votes.values_list(*plain, "study__name").iterator(10_000)
    for row in rows:
        yield {name: value or None for name, value in zip((*plain, "study"), row, strict=True)}
