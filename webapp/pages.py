"""What all pages share: the navigation, paging, and the content security policy."""

from collections.abc import Callable
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse

from webapp.teams.models import Team

PAGE_SIZE = 100

SECTIONS = {
    "overview": "Overview",
    "leaderboard": "Leaderboards",
    "compare": "Compare",
    "studies": "Studies",
    "jobs": "Jobs",
    "runs": "Runs",
    "tasks": "Tasks",
    "configs": "Configs",
    "import": "Import",
}

# plotly styles its charts inline, and draws a download from a blob.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:;"
    " object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


def navigation(request: HttpRequest) -> dict[str, Any]:
    if not (team := getattr(request, "team", None)):
        return {}
    section = request.path.split("/")[3] or "overview"
    teams = Team.objects.filter(membership__user=request.user.pk).order_by("slug")
    return {"team": team, "teams": teams, "sections": SECTIONS, "section": section}


def page_of(request: HttpRequest, items: Any) -> "Page[Any]":
    return Paginator(items, PAGE_SIZE).get_page(request.GET.get("page"))


def content_security_policy(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", _POLICY)
        return response

    return middleware
