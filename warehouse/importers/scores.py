"""Tables of per-task scores."""

import hashlib
import json
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from warehouse.errors import FileError
from warehouse.importers.columns import MAX_SYSTEMS, Options, candidates, normal
from warehouse.importers.rows import BadRowError, Cells, Table, name_in, text_in
from warehouse.systems import System
from warehouse.trials import Trial

MAX_TASK_LENGTH = 10_000
MAX_SCORE = 1e15

_WORDS: dict[str, float | None] = {
    **dict.fromkeys(["true", "yes", "pass", "passed", "correct"], 1.0),
    **dict.fromkeys(["false", "no", "fail", "failed", "incorrect"], 0.0),
    **dict.fromkeys(["", "-", "na", "n/a", "#n/a", "null", "none"], None),
}
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.ASCII)
_SUMMARY_ROW = {"total", "totals", "grand total", "mean", "average", "overall"}


@dataclass(frozen=True)
class ScoredJob:
    suite: str
    system: System
    trials: list[Trial]

    @property
    def content_id(self) -> str:
        """The same results give the same id, whatever the file's name, format or row order."""
        rows = sorted(tally(self.trials).items(), key=str)
        return hashlib.sha256(json.dumps([self.suite, self.system.id, rows]).encode()).hexdigest()


@dataclass(frozen=True)
class ScoreTable:
    jobs: list[ScoredJob]
    notes: list[str]
    skipped: list[FileError]


def tally(trials: Iterable[Trial]) -> Counter[tuple[str, str, float | None]]:
    return Counter((trial.task, trial.repeat, trial.reward) for trial in trials)


def continues(later: list[Trial], earlier: list[Trial]) -> bool:
    """Whether `later` only adds rows to `earlier`, or fills in scores that it lacked."""
    scored = (trial for trial in earlier if trial.scored)
    return tally(scored) <= tally(later) and _slots(earlier) <= _slots(later)


def overlaps(one: list[Trial], other: list[Trial]) -> bool:
    return bool(_slots(one) & _slots(other))


def _slots(trials: list[Trial]) -> Counter[tuple[str, str]]:
    return Counter((trial.task, trial.repeat) for trial in trials)


def read_scores(table: Table, options: Options) -> ScoreTable:
    table.allow_only(
        "scores", "task", "system", "agent", "reward", "trial", "suite", "error", "cost"
    )
    reader = _RowReader(table, options)
    grouped: defaultdict[tuple[str, str | None, str | None], list[_Score]] = defaultdict(list)
    for row in table.parse(reader.read):
        grouped[row.suite, row.agent, row.model].append(row)
    if len(grouped) > MAX_SYSTEMS:
        raise table.refuse(f"more than the limit of {MAX_SYSTEMS:,} systems. Check --map.")
    reader.check_scale()
    jobs = [
        ScoredJob(suite, System(agent, model), _trials(rows))
        for (suite, agent, model), rows in grouped.items()
    ]
    return ScoreTable(jobs, [*table.notes, *_lookalikes(table, jobs)], table.skipped)


@dataclass(frozen=True, slots=True)
class _Score:
    suite: str
    agent: str | None
    model: str | None
    task: str
    reward: float | None
    error: str | None
    cost_usd: float | None
    repeat: str


class _RowReader:
    def __init__(self, table: Table, options: Options) -> None:
        self.table, self.options = table, options
        self.task = table.column("task") or _id_column(table) or table.required("task")
        self.reward = _reward_column(table, options)
        self.agent, self.system = table.column("agent"), table.column("system")
        if self.system and normal(self.system) == "system" and "agent" not in options.columns:
            self.agent = None  # A system's name already says all.
        if not (self.system or self.agent or options.system):
            table.required("system")
        self.trial, self.suite = table.column("trial"), table.column("suite")
        self.error, self.cost = table.column("error"), table.column("cost")
        self.lines: dict[tuple[str | None, ...], int] = {}
        self.first_source: tuple[str, str] | None = None
        self.percent_line: int | None = None
        self.large_line: int | None = None

    def read(self, line: int, cells: Cells) -> _Score:
        task = name_in(cells, self.task, MAX_TASK_LENGTH)
        if self.reward not in cells:
            raise BadRowError(f"there is no '{self.reward}'. For an unscored trial, write null.")
        written = text_in(cells, self.reward)
        row = _Score(
            self.options.suite or (name_in(cells, self.suite) if self.suite else self.table.stem),
            *self._system(line, cells),
            task,
            self._number(written, self.reward),
            self._error(cells),
            self._cost(cells),
            text_in(cells, self.trial),
        )
        if written.endswith("%"):
            self.percent_line = line
        elif row.reward is not None and row.reward > 1:
            self.large_line = line
        if task.lower() in _SUMMARY_ROW:
            self.table.notes.append(f"{self.table.path}:{line}: '{task}' was read as a task.")
        if not self.options.repeats:
            self._refuse_repeat(line, row)
        return row

    def check_scale(self) -> None:
        if self.percent_line and self.large_line:
            cause = (
                f"this score has no '%', unlike that on line {self.percent_line}. Use one scale."
            )
            raise FileError(self.table.path, self.large_line, cause)

    def _system(self, line: int, cells: Cells) -> tuple[str | None, str | None]:
        source = agent, model = text_in(cells, self.agent), text_in(cells, self.system)
        if self.options.system:
            self.first_source = self.first_source or source
            if source != self.first_source:
                cause = "the table holds several systems, which --system would pool. Drop the flag."
                raise FileError(self.table.path, line, cause)
            return None, self.options.system
        if not agent and not model:
            raise BadRowError(f"'{self.system or self.agent}' is empty.")
        return (
            name_in(cells, self.agent) if agent and self.agent else None,
            name_in(cells, self.system) if model and self.system else None,
        )

    def _error(self, cells: Cells) -> str | None:
        value = cells.get(self.error) if self.error else None
        text = (json.dumps(value) if isinstance(value, list | dict) else str(value)).strip()
        return None if text.lower() in ("", "none", "null", "false", "0", "nan", "{}") else text

    def _cost(self, cells: Cells) -> float | None:
        written = text_in(cells, self.cost).strip("$")
        cost = self._number(written, self.cost) if self.cost else None
        if cost is not None and (cost < 0 or written.lower() in _WORDS or "%" in written):
            raise BadRowError(f"'{self.cost}' holds {written[:60]!r}, which is not a cost.")
        return cost

    def _number(self, written: str, column: str) -> float | None:
        text = written.lower().replace("\N{MINUS SIGN}", "-")
        if text in _WORDS:
            return _WORDS[text]
        digits = text.removesuffix("%").strip()
        if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", digits):
            raise BadRowError(f"'{written}' may have a decimal comma or a thousands mark.")
        if not _NUMBER.fullmatch(digits := digits.replace(",", ".")):
            raise BadRowError(f"'{column}' holds {written[:60]!r}, which is not a number.")
        value = float(digits) / (100 if text.endswith("%") else 1)
        if math.isfinite(value) and abs(value) > MAX_SCORE:
            raise BadRowError(f"'{column}' holds {written[:60]}, beyond the limit of 1e15.")
        return value + 0.0 if math.isfinite(value) else None

    def _refuse_repeat(self, line: int, row: _Score) -> None:
        first = self.lines.setdefault((row.suite, row.agent, row.model, row.task, row.repeat), line)
        if first != line:
            raise FileError(
                self.table.path,
                line,
                f"{System(row.agent, row.model).name} already has the task '{row.task[:80]}' on"
                f" line {first}. If these are repeats, name their column with --map trial=COLUMN,"
                " or pass --repeats.",
            )


def _id_column(table: Table) -> str | None:
    return next((column for column in table.header if normal(column) == "id"), None)


def _reward_column(table: Table, options: Options) -> str:
    column = table.required("reward")
    others = candidates("reward", table.header, options)[1:]
    if others and normal(column) != "reward":
        raise table.refuse(
            f"both '{column}' and '{others[0]}' could be the score."
            " Pick one with --map reward=COLUMN."
        )
    return column


def _trials(rows: list[_Score]) -> list[Trial]:
    rows.sort(key=lambda row: (row.task, row.repeat, row.reward is None, row.reward or 0))
    return [
        Trial(
            row.task,
            f"row-{number}",
            row.reward,
            row.error,
            cost_usd=row.cost_usd,
            # Our own export names rows like this, and must not come back as new trials.
            repeat="" if re.fullmatch(r"row-\d+", row.repeat) else row.repeat,
        )
        for number, row in enumerate(rows, 1)
    ]


def _lookalikes(table: Table, jobs: list[ScoredJob]) -> Iterator[str]:
    """Ids stay as written, so two spellings of one name would split its results unseen."""
    systems = {job.system.name for job in jobs}
    tasks = {trial.task for job in jobs for trial in job.trials}
    for kind, names in (("systems", systems), ("tasks", tasks)):
        spellings: defaultdict[str, list[str]] = defaultdict(list)
        for name in sorted(names):
            spellings[unicodedata.normalize("NFKC", name).casefold()].append(name)
        for alike in islice((group for group in spellings.values() if len(group) > 1), 10):
            yield f"{table.path}: {' and '.join(map(ascii, alike))} were read as different {kind}."
