"""CSV and JSONL as people save them, read as rows of text that know their lines."""

import codecs
import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import PurePath
from typing import Any, TypeVar

from warehouse.errors import FileError
from warehouse.importers.columns import MAX_NAME_LENGTH, NAMES, Options, candidates, is_name

T = TypeVar("T")
Cells = dict[str, Any]

MAX_BYTES = 512 * 1024 * 1024
HEADER_SEARCH_LINES = 30

csv.field_size_limit(16 * 1024 * 1024)
# Numbers stay text, so that an id such as 1.10 is kept as written.
_decode_json = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode


class BadRowError(Exception):
    pass


@dataclass
class Table:
    path: str
    header: list[str]
    header_line: int
    rows: Iterator[tuple[int, Cells | BadRowError]]
    options: Options
    notes: list[str] = field(default_factory=list)
    skipped: list[FileError] = field(default_factory=list)

    @cached_property
    def stem(self) -> str:
        stem = PurePath(self.path).stem
        return stem if is_name(stem) else "imported"

    def refuse(self, cause: str) -> FileError:
        return FileError(self.path, self.header_line, cause)

    def column(self, role: str) -> str | None:
        found = candidates(role, self.header, self.options)
        if role in self.options.columns and not found:
            raise self.refuse(f"there is no column '{self.options.columns[role]}'. {self.listing}")
        if found and self.header.count(found[0]) > 1:
            raise self.refuse(f"two columns are named '{found[0]}'.")
        return found[0] if found else None

    def allow_only(self, kind: str, *roles: str) -> None:
        if unused := [role for role in self.options.columns if role not in roles]:
            raise self.refuse(f"--map {unused[0]} has no effect on a table of {kind}.")

    def required(self, role: str) -> str:
        if column := self.column(role):
            return column
        flag = " or name the one system with --system" if role == "system" else ""
        raise self.refuse(
            f"no column holds the {role}. {self.listing} Pick one with --map {role}=COLUMN{flag}."
        )

    @property
    def listing(self) -> str:
        return f"The columns are: {', '.join(name[:40] for name in self.header[:30])}."

    def parse(self, read_row: Callable[[int, Cells], T]) -> list[T]:
        parsed = []
        for line, cells in self.rows:
            try:
                if isinstance(cells, BadRowError):
                    raise cells
                parsed.append(read_row(line, cells))
            except BadRowError as error:
                if not self.options.skip_bad_rows:
                    cause = f"{error} Fix the row, or leave it out with --skip-bad-rows."
                    raise FileError(self.path, line, cause) from None
                self.skipped.append(FileError(self.path, line, str(error)))
        if not parsed:
            raise self.refuse("the table has no usable rows.")
        return parsed


def text_in(cells: Cells, column: str | None) -> str:
    value = cells.get(column) if column else None
    if isinstance(value, list | dict):
        raise BadRowError(f"'{column}' holds a list or an object, not one value.")
    return "" if value is None else str(value).strip()


def name_in(cells: Cells, column: str, limit: int = MAX_NAME_LENGTH) -> str:
    if not (name := text_in(cells, column)):
        raise BadRowError(f"'{column}' is empty.")
    if len(name) > limit:
        raise BadRowError(f"'{column}' is longer than the limit of {limit:,} characters.")
    if not name.isprintable() and re.search("[\0\ud800-\udfff]", name):
        raise BadRowError(f"'{column}' holds a character that is not text.")
    return name


def read_table(data: bytes, path: str, options: Options) -> Table:
    text, notes = _decode(data, path)
    start = re.search(r"\S", text)
    if start is None:
        raise FileError(path, 1, "the file is empty.")
    if re.compile(r"\[\s*[{\[]|\{[ \t]*[\r\n]").match(text, start.start()):
        cause = "this is one JSON document. Save it as JSONL, with an object on each line."
        raise FileError(path, text.count("\n", 0, start.start()) + 1, cause)
    is_json = start[0] == "{" or path.lower().endswith((".jsonl", ".ndjson"))
    table = (_json_table if is_json else _delimited_table)(text, path, options)
    table.notes += notes
    return table


def _decode(data: bytes, path: str) -> tuple[str, list[str]]:
    if len(data) > MAX_BYTES:
        raise FileError(path, None, "the file is larger than the limit of 512 MiB. Split it.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if data.startswith((b"PK\3\4", b"PAR1", b"\x1f\x8b")) or (not wide and b"\0" in data[:4096]):
        raise FileError(path, None, "this is not a text table. Save it as UTF-8 CSV or JSONL.")
    try:
        return data.decode("utf-16" if wide else "utf-8").lstrip("\ufeff"), []
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        # UTF-8 before the bad byte means a damaged file, not another encoding.
        if not wide and data[: error.start].isascii():
            try:
                note = f"{path}:{line}: this is not UTF-8, so the file was read as Windows-1252."
                return data.decode("cp1252"), [note]
            except UnicodeDecodeError:
                pass
        raise FileError(path, line, "this is not UTF-8. Save the file as UTF-8.") from None


def _json_table(text: str, path: str, options: Options) -> Table:
    def rows() -> Iterator[tuple[int, Cells | BadRowError]]:
        for number, line in enumerate(io.StringIO(text, newline=None), 1):
            if line := line.strip().lstrip("\ufeff"):
                yield number, _json_row(line)

    # A first pass finds the columns, since a key may appear only in the last row.
    header: dict[str, None] = {}
    first_line = next(rows(), (1, None))[0]
    for line, cells in rows():
        if isinstance(cells, dict):
            if isinstance(info := cells.get("info"), dict) and "rollout_name" in info:
                raise FileError(path, line, "Trialbook does not import BenchFlow's results.jsonl.")
            header |= dict.fromkeys(cells)
    if not header:
        raise FileError(path, first_line, "no line holds a JSON object.")
    return Table(path, list(header), first_line, rows(), options)


def _json_row(line: str) -> Cells | BadRowError:
    try:
        value = _decode_json(line)
    except json.JSONDecodeError as error:
        return BadRowError(f"not valid JSON at column {error.colno}: {error.msg}.")
    except RecursionError:
        return BadRowError("the JSON is nested too deeply.")
    return value if isinstance(value, dict) else BadRowError("the line is not a JSON object.")


def _delimited_table(text: str, path: str, options: Options) -> Table:
    stream = io.StringIO(text, newline="")
    first_lines = list(islice(stream, HEADER_SEARCH_LINES))

    def split(line: str, delimiter: str) -> list[str]:
        cells = csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True)
        return [cell.strip() for cell in next(cells, [])]

    def likeness(choice: tuple[int, str]) -> tuple[int, bool, int, int]:
        cells = split(first_lines[choice[0]], choice[1])
        roles = sum(bool(candidates(role, cells, options)) for role in NAMES)
        return roles if roles > 1 else 0, len(cells) > 1, -choice[0], len(cells)

    # Titles and notes may stand above the header: it is the line that names the most roles.
    choices = [(index, delimiter) for index in range(len(first_lines)) for delimiter in ",;\t|"]
    index, delimiter = max(choices, key=likeness)
    header = split(first_lines[index], delimiter)
    stream.seek(sum(map(len, first_lines[: index + 1])))
    rows = _delimited_rows(stream, path, header, delimiter, index + 1)
    table = Table(path, header, index + 1, rows, options)
    if any(line.strip(",;\t| \r\n") for line in first_lines[:index]):
        table.notes.append(f"{path}:{index + 1}: the lines above this header were passed over.")
    return table


def _delimited_rows(
    stream: io.StringIO, path: str, header: list[str], delimiter: str, header_line: int
) -> Iterator[tuple[int, Cells | BadRowError]]:
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    width = len("".join("x" if name else " " for name in header).rstrip())
    while True:
        line = header_line + reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            # After a stray quote, no later row can be trusted, so this cannot be skipped.
            raise FileError(path, line, f"a quote is misplaced or not closed ({error}).") from None
        if not any(cells) or [cells[0].lstrip("\ufeff"), *cells[1:]] == header:
            continue
        if len(cells) < width or any(cells[len(header) :]):
            yield line, BadRowError(f"the header has {width} fields and this row {len(cells)}.")
        else:
            yield line, dict(zip(header, cells, strict=False))
