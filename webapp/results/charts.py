"""plotly figures. static/charts.js draws them in the page's colours."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from plotly import graph_objects

from warehouse.leaderboard import Leaderboard
from warehouse.ratings import StudyRatings

ROW_PIXELS = 21
MAX_ROWS = 15
MAX_LABEL = 34


@dataclass(frozen=True)
class Point:
    label: str
    value: float
    low: float | None
    high: float | None
    muted: bool


def leaderboard_chart(board: Leaderboard) -> dict[str, Any] | None:
    points = [
        Point(row.system, row.score, row.ci_low, row.ci_high, row.rank is None)
        for row in board.rows
        if row.score is not None
    ]
    return _intervals(
        points, "Score", ".0%" if board.bounded else "", ".1%" if board.bounded else ".4g"
    )


def ratings_chart(ratings: StudyRatings) -> dict[str, Any] | None:
    # One axis would invite a comparison of systems that never met.
    rows = ratings.rows if ratings.groups == 1 else []
    points = [Point(row.system, row.rating, row.ci_low, row.ci_high, row.thin) for row in rows]
    return _intervals(points, "Rating", "d", ".1f")


def _intervals(
    points: Sequence[Point], measure: str, tick_format: str, hover_format: str
) -> dict[str, Any] | None:
    if not points:
        return None
    title = f"{measure} with 95% interval"
    if len(points) > MAX_ROWS:
        title += f"<br>first {MAX_ROWS} of {len(points)} systems"
    rows = list(enumerate(points[:MAX_ROWS]))
    figure = graph_objects.Figure(
        [_trace([row for row in rows if row[1].muted is m], m, hover_format) for m in (False, True)]
    )
    figure.update_layout(
        template="none",
        height=78 + ROW_PIXELS * max(len(rows), 3),
        margin={"l": 10, "r": 20, "t": 8, "b": 56},
        showlegend=False,
        xaxis={"title": {"text": title}, "tickformat": tick_format, "zeroline": False},
        yaxis={
            "tickvals": [position for position, _ in rows],
            "ticktext": [_inert(_shortened(point.label)) + " " for _, point in rows],
            "range": [len(rows) - 0.5, -0.5],
            "automargin": True,
            "zeroline": False,
            "showgrid": False,
        },
    )
    return dict(figure.to_plotly_json())


def _trace(rows: list[tuple[int, Point]], muted: bool, hover_format: str) -> Any:
    points = [point for _, point in rows]
    return graph_objects.Scatter(
        x=[point.value for point in points],
        y=[position for position, _ in rows],
        text=[_inert(point.label) for point in points],
        mode="markers",
        marker={"size": 9},
        meta="muted" if muted else "accent",
        hovertemplate=f"%{{text}}: %{{x:{hover_format}}}<extra></extra>",
        error_x={
            "array": [None if p.high is None else p.high - p.value for p in points],
            "arrayminus": [None if p.low is None else p.value - p.low for p in points],
            "thickness": 1.5,
            "width": 3,
        },
    )


def _shortened(label: str) -> str:
    half = MAX_LABEL // 2
    return label if len(label) <= MAX_LABEL else f"{label[: half - 1]}…{label[-half:]}"


def _inert(label: str) -> str:
    return escape(label, quote=False)  # plotly reads links and tags in its text.
