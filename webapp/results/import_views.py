from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from warehouse.errors import RequestError
from warehouse.importers.columns import Options, parse_map
from warehouse.importers.rows import MAX_BYTES
from webapp.rating.models import Study
from webapp.results.importing import Report, import_upload
from webapp.teams.access import TeamRequest, team_page


class ImportForm(forms.Form):
    file = forms.FileField()
    suite = forms.CharField(required=False, empty_value=None)
    study = forms.CharField(required=False, empty_value=None)
    system = forms.CharField(required=False, empty_value=None)
    map = forms.CharField(required=False)
    repeats = forms.BooleanField(required=False)
    replace = forms.BooleanField(required=False)
    skip_bad_rows = forms.BooleanField(required=False)


@team_page
def import_page(request: TeamRequest) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    report = None
    if form.is_valid():
        try:
            report, form = _import(request, form), ImportForm()
        except RequestError as error:
            form.add_error(None, str(error))
    studies = Study.objects.filter(team=request.team, name__in=report.studies if report else [])
    context = {"form": form, "report": report, "studies": studies}
    return render(request, "results/import.html", context, status=400 if form.errors else 200)


def _import(request: TeamRequest, form: ImportForm) -> Report:
    given = dict(form.cleaned_data)
    upload, columns = given.pop("file"), parse_map(given.pop("map"))
    data = upload.read(min(upload.size, MAX_BYTES) + 1)
    return import_upload(request.team, upload.name, data, Options(columns=columns, **given))
