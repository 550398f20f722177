"""What the task editor and the config editor share."""

from collections.abc import Iterable
from dataclasses import dataclass

from django import forms

from runner.problems import Problem

MAX_EDITED_BYTES = 200_000


@dataclass(frozen=True)
class Pane:
    """One file in an editor, with the problems that point into it."""

    path: str
    field: str
    text: str
    problems: list[Problem]

    @property
    def marked_lines(self) -> str:
        return " ".join(str(problem.line) for problem in self.problems if problem.line)

    @property
    def rows(self) -> int:
        return min(30, max(4, self.text.count("\n") + 2))


def pane(path: str, field: str, text: str, problems: Iterable[Problem], place: str) -> Pane:
    return Pane(path, field, text, [problem for problem in problems if problem.path == place])


def typed_text(value: str) -> str:
    """A browser sends every line end as CRLF."""
    return value.replace("\r\n", "\n")


class NameField(forms.RegexField):
    def __init__(self, *, required: bool = True) -> None:
        super().__init__(
            r"^(?!\.+$)[^\x00-\x1f/\\]+$",
            max_length=100,
            strip=True,
            required=required,
            error_messages={"invalid": "A name cannot hold a slash or be only dots."},
        )
