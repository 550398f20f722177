from collections.abc import Iterator
from pathlib import PurePath

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from runner.checks import check_task
from runner.files import Allowance, File, Files
from runner.formats import text
from runner.formats.package import Package, from_zip, is_safe_path, packages_in
from runner.problems import InputError, Problem
from webapp import display
from webapp.library import starters
from webapp.library.editing import MAX_EDITED_BYTES, NameField, pane, typed_text
from webapp.library.models import Task
from webapp.library.shelves import save_tasks, suite_names
from webapp.pages import page_of
from webapp.teams.access import TeamRequest, team_page

MAX_PANES = 40


class TaskForm(forms.Form):
    suite = NameField()
    name = NameField()
    new_path = forms.CharField(required=False)
    version = forms.IntegerField(required=False)

    def clean_new_path(self) -> str:
        if (path := self.cleaned_data["new_path"]) and not is_safe_path(path):
            raise forms.ValidationError("Give a path inside the task, such as verifier/check.py.")
        return str(path)


class UploadForm(forms.Form):
    suite = NameField()
    file = forms.FileField()
    name = NameField(required=False)
    replace = forms.BooleanField(required=False)


@team_page
def task_list(request: TeamRequest) -> HttpResponse:
    page = page_of(request, Task.objects.filter(team=request.team))
    return render(request, "library/tasks.html", {"page": page})


@team_page
def edit_task(request: TeamRequest, task_id: int | None = None) -> HttpResponse:
    task = get_object_or_404(Task, team=request.team, pk=task_id) if task_id else None
    files = dict(task.version.package(task.name).files if task else starters.TASK)
    fixed = {"suite": task.suite, "name": task.name} if task else {}
    form = TaskForm(initial=fixed | {"version": task and task.version_id})
    name = task.name if task else "task"
    problems = check_task(Package(name, files, name)) if task else []
    if request.method == "POST":
        form = TaskForm(request.POST.dict() | fixed)
        files = _edited(request, files)
        if form.is_valid():
            name = form.cleaned_data["name"]
            if new_path := form.cleaned_data["new_path"]:
                files.setdefault(new_path, File(b"", new_path.endswith(".sh")))
            try:
                saved = _save(request, form, Package(name, files, name), is_new=task is None)
            except InputError as error:
                problems = error.problems
            else:
                messages.success(request, f"Saved {saved.name}.")
                return redirect("task", request.team.slug, saved.pk)
    panes = [pane(p, f"file:{p}", t, problems, f"{name}/{p}") for p, t in _editable(files)]
    context = {
        "task": task,
        "form": form,
        "panes": panes,
        "other_files": sorted(files.keys() - {shown.path for shown in panes}),
        "problems": problems,
        "refused": form.is_bound,
        "suites": suite_names(request.team),
    }
    return render(request, "library/task.html", context, status=400 if form.is_bound else 200)


def _editable(files: Files) -> Iterator[tuple[str, str]]:
    first = list(starters.TASK)
    ordered = sorted(files, key=lambda path: (first.index(path) if path in first else 9, path))
    for path in ordered[:MAX_PANES]:
        if (content := _as_text(files[path])) is not None and (
            path in first or len(content) <= MAX_EDITED_BYTES
        ):
            yield path, content


def _as_text(file: File) -> str | None:
    try:
        return text.decode(file.data, "")
    except InputError:
        return None


def _edited(request: TeamRequest, files: dict[str, File]) -> dict[str, File]:
    for field, value in request.POST.dict().items():
        path = field.removeprefix("file:")
        if path == field or not is_safe_path(path):
            continue
        old, typed = files.get(path), typed_text(str(value))
        # A file that was not touched keeps its bytes, line ends included.
        if old is None or _as_text(old) != typed:
            files[path] = File(typed.encode(), old.executable if old else path.endswith(".sh"))
    removed = request.POST.getlist("remove")
    return {path: file for path, file in files.items() if path not in removed}


@transaction.atomic
def _save(request: TeamRequest, form: TaskForm, package: Package, *, is_new: bool) -> Task:
    suite = form.cleaned_data["suite"]
    stored = Task.objects.select_for_update().filter(team=request.team, suite=suite)
    current = stored.filter(name=package.name).first()
    if current and is_new:
        raise InputError(Problem("", None, f"{suite} already has a task named {package.name}."))
    if current and current.version_id != form.cleaned_data["version"]:
        message = "Someone saved this task after you opened it. Copy your changes, and reload."
        raise InputError(Problem("", None, message))
    return save_tasks(request.team, suite, [package])[0]


@team_page
def upload_tasks(request: TeamRequest) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    problems: list[Problem] = []
    if form.is_valid():
        suite = form.cleaned_data["suite"]
        try:
            packages = _uploaded(form.cleaned_data["file"], form.cleaned_data["name"])
            if not form.cleaned_data["replace"]:
                _refuse_existing(request, suite, packages)
            saved = save_tasks(request.team, suite, packages)
        except InputError as error:
            problems = error.problems
        else:
            messages.success(request, f"Saved {display.counted(len(saved), 'task')} in {suite}.")
            if len(saved) == 1:
                return redirect("task", request.team.slug, saved[0].pk)
            return redirect("tasks", request.team.slug)
    context = {"form": form, "problems": problems, "suites": suite_names(request.team)}
    return render(request, "library/upload.html", context, status=400 if form.is_bound else 200)


def _uploaded(upload: "UploadedFile[bytes]", name: str) -> list[Package]:
    origin = upload.name or "upload"
    if (upload.size or 0) > Allowance.MAX_BYTES:
        raise InputError(Problem(origin, None, "the file is larger than the limit of 256 MiB."))
    if origin.lower().endswith(".md"):
        if not name:
            raise InputError(Problem(origin, None, "a lone task.md needs a task name."))
        return [Package(name, {"task.md": File(upload.read())}, name)]
    packages = packages_in(from_zip(upload.read(), origin), PurePath(origin).stem)
    if not packages:
        raise InputError(Problem(origin, None, "there is no task.md in this zip."))
    if name and len(packages) > 1:
        raise InputError(Problem(origin, None, "it holds several tasks. Leave the name empty."))
    return [Package(name or found.name, found.files, found.origin) for found in packages]


def _refuse_existing(request: TeamRequest, suite: str, packages: list[Package]) -> None:
    names = set(Task.objects.filter(team=request.team, suite=suite).values_list("name", flat=True))
    message = f"{suite} already has this task. Tick 'Replace' to upload it."
    if clashes := [Problem(p.origin, None, message) for p in packages if p.name in names]:
        raise InputError(*clashes)
