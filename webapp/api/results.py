"""Routes that read the warehouse."""

from dataclasses import dataclass
from typing import Annotated, Any

from django.http import FileResponse
from ninja import Query, Router

from warehouse import catalog
from warehouse.catalog import JobEntry, SuiteEntry
from warehouse.comparison import Comparison, compare
from warehouse.leaderboard import Leaderboard, leaderboard
from warehouse.ratings import StudyRatings
from webapp.api.access import TEAM, ApiRequest
from webapp.rating.studies import find_study, ratings_of
from webapp.results.downloads import inert_file, job_download
from webapp.results.loader import current_store
from webapp.results.trial_details import TrialDetails, file_of_trial, trial_details

router = Router(tags=["results"])


@dataclass(frozen=True)
class Suites:
    suites: list[SuiteEntry]


@dataclass(frozen=True)
class Jobs:
    jobs: list[JobEntry]


@dataclass(frozen=True)
class Trials:
    count: int
    trials: list[dict[str, Any]]


@router.get(f"{TEAM}/suites", response=Suites)
def list_suites(request: ApiRequest, team: str) -> Suites:
    return Suites(catalog.suites(current_store(request.auth)))


@router.get(f"{TEAM}/leaderboard", response=Leaderboard)
def get_leaderboard(
    request: ApiRequest,
    team: str,
    suite: str,
    scored_only: bool = False,
    common_tasks: bool = False,
) -> Leaderboard:
    store = current_store(request.auth)
    return leaderboard(store, suite, scored_only=scored_only, common_tasks=common_tasks)


@router.get(f"{TEAM}/compare", response=Comparison)
def get_comparison(request: ApiRequest, team: str, suite: str, a: str, b: str) -> Comparison:
    return compare(current_store(request.auth), suite, a, b)


@router.get(f"{TEAM}/ratings", response=StudyRatings)
def get_ratings(request: ApiRequest, team: str, study: str) -> StudyRatings:
    return ratings_of(find_study(request.auth, study))


@router.get(f"{TEAM}/jobs", response=Jobs)
def list_jobs(request: ApiRequest, team: str, suite: str | None = None) -> Jobs:
    return Jobs(catalog.jobs(current_store(request.auth), suite))


@router.get(TEAM + "/jobs/{job_id}", response=JobEntry)
def get_job(request: ApiRequest, team: str, job_id: int) -> JobEntry:
    return catalog.job(current_store(request.auth), job_id)


@router.get(TEAM + "/jobs/{job_id}/export")
def export_job(request: ApiRequest, team: str, job_id: int, format: str = "job") -> FileResponse:
    return job_download(current_store(request.auth), job_id, format)


@router.get(TEAM + "/jobs/{job_id}/trials", response=Trials)
def list_trials(
    request: ApiRequest,
    team: str,
    job_id: int,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> Trials:
    store = current_store(request.auth)
    return Trials(catalog.job(store, job_id).trials, catalog.trials(store, job_id, offset, limit))


@router.get(TEAM + "/jobs/{job_id}/trials/{name}", response=TrialDetails)
def get_trial(request: ApiRequest, team: str, job_id: int, name: str) -> TrialDetails:
    return trial_details(current_store(request.auth), job_id, name)


@router.get(TEAM + "/jobs/{job_id}/trials/{name}/files/{path:file}")
def get_file(request: ApiRequest, team: str, job_id: int, name: str, file: str) -> FileResponse:
    return inert_file(file_of_trial(current_store(request.auth), job_id, name, file))
