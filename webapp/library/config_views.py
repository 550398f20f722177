import hashlib
import json

from django import forms
from django.contrib import messages
from django.db import IntegrityError, transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from runner.formats import text
from runner.problems import InputError, Problem, has_errors
from webapp.library import starters
from webapp.library.configs import problems_of
from webapp.library.editing import NameField, pane, typed_text
from webapp.library.models import Config
from webapp.library.shelves import suite_names
from webapp.pages import page_of
from webapp.teams.access import TeamRequest, team_page


class ConfigForm(forms.Form):
    name = NameField()
    file = forms.FileField(required=False)
    version = forms.CharField(required=False)


@team_page
def config_list(request: TeamRequest) -> HttpResponse:
    page = page_of(request, Config.objects.filter(team=request.team))
    return render(request, "library/configs.html", {"page": page})


@team_page
def edit_config(request: TeamRequest, config_id: int | None = None) -> HttpResponse:
    if config_id:
        config = get_object_or_404(Config, team=request.team, pk=config_id)
    else:
        config = _starter(request)
    form = ConfigForm(initial={"name": config.name, "version": _version(config)})
    problems = problems_of(config) if config_id and request.method != "POST" else []
    if request.method == "POST":
        form = ConfigForm(request.POST, request.FILES)
        config.text = typed_text(request.POST.get("text", ""))
        try:
            if form.is_valid():
                _save(config, form)
                if "launch" in request.POST:
                    return redirect("launch", request.team.slug, config.pk)
                messages.success(request, f"Saved {config.name}.")
                return redirect("config", request.team.slug, config.pk)
        except InputError as error:
            problems = error.problems
    context = {
        "config": config,
        "form": form,
        "pane": pane(config.name, "text", config.text, problems, config.name),
        "problems": problems,
        "refused": form.is_bound,
    }
    return render(request, "library/config.html", context, status=400 if form.is_bound else 200)


def _starter(request: TeamRequest) -> Config:
    suite = request.GET.get("suite") or next(iter(suite_names(request.team)), "my-suite")
    written = suite if suite.replace("-", "_").isidentifier() else json.dumps(suite)
    taken = set(Config.objects.filter(team=request.team).values_list("name", flat=True))
    names = ("run.yaml", *(f"run-{number}.yaml" for number in range(2, len(taken) + 2)))
    name = next(name for name in names if name not in taken)
    return Config(team=request.team, name=name, text=starters.CONFIG.format(suite=written))


def _version(config: Config) -> str:
    return hashlib.sha256(config.text.encode()).hexdigest()


def _save(config: Config, form: ConfigForm) -> None:
    config.name = form.cleaned_data["name"]
    if upload := form.cleaned_data["file"]:
        config.text = text.decode(upload.read(text.MAX_TEXT_BYTES + 1), upload.name)
    if has_errors(problems := problems_of(config)):
        raise InputError(*problems)
    try:
        with transaction.atomic():
            stored = Config.objects.select_for_update().filter(pk=config.pk).first()
            if stored and _version(stored) != form.cleaned_data["version"]:
                message = "Someone saved this after you opened it. Copy your changes, and reload."
                raise InputError(Problem("", None, message))
            config.save()
    except IntegrityError:
        raise InputError(Problem("", None, f"There is already a {config.name}.")) from None
