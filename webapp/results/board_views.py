from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from warehouse import catalog
from warehouse.comparison import compare
from warehouse.errors import RequestError
from warehouse.leaderboard import leaderboard
from warehouse.store import Store
from webapp.pages import page_of
from webapp.results.charts import leaderboard_chart
from webapp.results.loader import current_store
from webapp.teams.access import TeamRequest, team_page


def _suite_choice(request: TeamRequest, store: Store) -> dict[str, Any]:
    suites = [entry.suite for entry in catalog.suites(store)]
    suite = request.GET.get("suite") or next(iter(suites), None)
    return {"suite": suite, "suites": sorted({*suites, suite}) if suite else []}


@team_page
def leaderboard_page(request: TeamRequest) -> HttpResponse:
    store = current_store(request.team)
    context = _suite_choice(request, store)
    if context["suite"]:
        switches = {
            name: request.GET.get(name, "").lower() in ("on", "1", "true")
            for name in ("scored_only", "common_tasks")
        }
        board = leaderboard(store, context["suite"], **switches)
        leader = next((row for row in board.rows if row.rank), None)
        context |= {"board": board, "leader": leader, "chart": leaderboard_chart(board)}
    return render(request, "results/leaderboard.html", context)


@team_page
def compare_page(request: TeamRequest) -> HttpResponse:
    store = current_store(request.team)
    context = _suite_choice(request, store)
    if not (suite := context["suite"]):
        return render(request, "results/compare.html", context)
    rows = leaderboard(store, suite).rows
    best = [row.system_id for row in sorted(rows, key=lambda row: row.rank is None)]
    ids = {row.system: row.system_id for row in rows}
    a, b = (ids.get(name, name) for name in (request.GET.get("a", ""), request.GET.get("b", "")))
    a = a or next((system for system in best if system != b), "")
    b = b or next((system for system in best if system != a), "")
    choices = {row.system_id: row.system for row in rows}
    choices |= {side: f"job {side}" for side in (a, b) if side and side not in choices}
    context |= {"choices": choices.items(), "sides": {"a": a, "b": b}.items()}
    if a and b:
        try:
            comparison = compare(store, suite, a, b)
        except RequestError as error:
            return render(request, "results/compare.html", context | {"error": error}, status=400)
        context |= {"comparison": comparison, "page": page_of(request, comparison.differing)}
    return render(request, "results/compare.html", context)
