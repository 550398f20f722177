from django.http import FileResponse, HttpResponse
from django.shortcuts import render

from warehouse import catalog
from webapp.pages import PAGE_SIZE, page_of
from webapp.results.downloads import inert_file, job_download
from webapp.results.loader import current_store
from webapp.results.trial_details import file_of_trial, trial_details
from webapp.runs.models import Trial
from webapp.teams.access import TeamRequest, team_page


@team_page
def job_list(request: TeamRequest) -> HttpResponse:
    suite, system = request.GET.get("suite"), request.GET.get("system")
    jobs = catalog.jobs(current_store(request.team), suite)
    jobs = [job for job in jobs if system in (None, job.system_id)]
    context = {"page": page_of(request, jobs), "filtered": suite or system}
    return render(request, "results/jobs.html", context)


@team_page
def job_page(request: TeamRequest, job_id: int) -> HttpResponse:
    store = current_store(request.team)
    job = catalog.job(store, job_id)
    page = page_of(request, range(job.trials))
    trials = catalog.trials(store, job_id, (page.number - 1) * PAGE_SIZE, PAGE_SIZE)
    planned = Trial.objects.filter(team=request.team, job=job_id).count()
    context = {"job": job, "page": page, "trials": trials, "planned": planned}
    return render(request, "results/job.html", context)


@team_page
def job_export(request: TeamRequest, job_id: int) -> FileResponse:
    return job_download(current_store(request.team), job_id, request.GET.get("format", "job"))


@team_page
def trial_page(request: TeamRequest, job_id: int, name: str) -> HttpResponse:
    details = trial_details(current_store(request.team), job_id, name)
    return render(request, "results/trial.html", {"details": details, "trial": details.trial})


@team_page
def trial_file(request: TeamRequest, job_id: int, name: str, file: str) -> FileResponse:
    return inert_file(file_of_trial(current_store(request.team), job_id, name, file))
