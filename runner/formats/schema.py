"""Checks a document against a pydantic model, and reports each fault by line."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from runner.formats.document import Document, KeyPath
from runner.problems import InputError, Level, Problem, did_you_mean, has_errors

Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\s\x00-\x1f][^\x00-\x1f]*$")]
Seconds = Annotated[float, Field(gt=0, le=30 * 86400)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Variables = dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str]


class Table(BaseModel):
    """A group of keys. Its fields take effect or are recorded; any other key is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # Other spellings of a field.
    aliases: ClassVar[Mapping[str, str]] = {}
    # Keys of the format that we cannot honour, each with the value that asks for nothing.
    unsupported: ClassVar[Mapping[str, str | None]] = {}


T = TypeVar("T", bound=Table)


def unsupported(names: str, **defaults: str) -> dict[str, str | None]:
    return dict.fromkeys(names.split()) | defaults


def validate(document: Document, model: type[T]) -> tuple[T, list[Problem]]:
    """The model and its blockers. Raises with every problem if any is an error."""
    problems: list[Problem] = []
    values = _known_keys(document, document.values, model, (), problems)
    try:
        table = model.model_validate(values)
    except ValidationError as error:
        problems += [_explain(document, detail) for detail in error.errors()]
    problems.sort(key=lambda problem: problem.line or 0)
    if has_errors(problems):
        raise InputError(*problems)
    return table, problems


def _known_keys(
    document: Document, given: Any, model: type[Table], at: KeyPath, problems: list[Problem]
) -> Any:
    if isinstance(given, list):
        return [_known_keys(document, v, model, (*at, i), problems) for i, v in enumerate(given)]
    if not isinstance(given, dict):
        return given
    kept: dict[str, Any] = {}
    for spelling, value in given.items():
        name = model.aliases.get(spelling, spelling)
        place = document.place(*at, spelling)
        if name != spelling and (name in given or name in kept):
            problems.append(place.problem(f"'{spelling}' and '{name}' are one key. Keep one."))
        elif name in model.model_fields:
            if name != spelling:
                document.move((*at, spelling), (*at, name))
            if inner := _table_in(model.model_fields[name].annotation):
                value = _known_keys(document, value, inner, (*at, name), problems)
            if value is not None:
                kept[name] = value
        elif name in model.unsupported:
            if not _asks_for_nothing(name, value, model.unsupported[name]):
                message = f"Trialbook does not support '{place.key}'. Remove it to launch."
                problems.append(place.problem(message, Level.BLOCKER))
        else:
            hint = did_you_mean(name, [*model.model_fields, *model.aliases, *model.unsupported])
            problems.append(place.problem(f"unknown key '{place.key}'.{hint}"))
    return kept


def _asks_for_nothing(name: str, value: Any, default: str | None) -> bool:
    if value is None:
        return name != "sandbox_user"  # There, null asks for root.
    return value in ([], {}) or (isinstance(value, str) and value.lower() == default)


def _table_in(annotation: Any) -> type[Table] | None:
    if isinstance(annotation, type) and issubclass(annotation, Table):
        return annotation
    return next(filter(None, map(_table_in, get_args(annotation))), None)


_EXPECTED = {
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "float_parsing": "must be a number",
    "float_type": "must be a number",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "string_type": "must be text",
    "string_pattern_mismatch": "holds a character that is not allowed",
    "list_type": "must be a list",
    "model_type": "must be a group of keys",
    "dict_type": "must be a group of keys",
}


def cause_of(detail: ErrorDetails) -> str:
    if detail["type"] == "missing":
        return "is required."
    if detail["type"] == "value_error":
        return str(detail["ctx"]["error"])
    cause = _EXPECTED.get(detail["type"]) or re.sub(r"^\w+ should", "must", detail["msg"])
    given = detail["input"]
    shown = isinstance(given, str | int | float)
    return f"{cause}, not {str(given)[:60]!r}." if shown else f"{cause}."


def _explain(document: Document, detail: ErrorDetails) -> Problem:
    place = document.place(*(part for part in detail["loc"] if part != "[key]"))
    return place.problem(f"'{place.key}' {cause_of(detail)}")
