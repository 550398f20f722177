from typing import TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest

from warehouse.errors import NotFoundError
from webapp.teams.models import Team

M = TypeVar("M", bound=Model)

TEAM = "/teams/{team}"


class ApiRequest(HttpRequest):
    auth: Team  # The token's team, already checked against the path.


def one_of(rows: QuerySet[M], kind: str, row_id: int) -> M:
    if row := rows.filter(pk=row_id).first():
        return row
    raise NotFoundError(kind, row_id)
