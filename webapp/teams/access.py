"""The one gate in front of a team's pages."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django_htmx.http import HttpResponseClientRefresh

from warehouse.errors import NotFoundError, RequestError
from webapp.teams.models import Team, User

View = Callable[..., HttpResponseBase]


class TeamRequest(HttpRequest):
    team: Team
    user: User


def team_page(view: View) -> View:
    """Lets in the team's members. To anyone else, the team does not exist."""

    @wraps(view)
    def guarded(request: HttpRequest, team: str, **arguments: Any) -> HttpResponseBase:
        if not request.user.is_authenticated:
            polled = "HX-Request" in request.headers
            return HttpResponseClientRefresh() if polled else redirect("sign-in")
        request = cast(TeamRequest, request)
        request.team = get_object_or_404(Team, slug=team, membership__user=request.user)
        try:
            return view(request, **arguments)
        except RequestError as error:
            status = 404 if isinstance(error, NotFoundError) else 400
            return render(request, "refused.html", {"message": str(error)}, status=status)

    return guarded
