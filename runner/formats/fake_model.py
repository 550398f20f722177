"""fake_model.json: the replies that stand in for a model."""

import json
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, field_validator

from runner.formats import document, text
from runner.formats.document import KeyPath
from runner.formats.package import Package
from runner.formats.schema import cause_of
from runner.problems import InputError, Level, Problem

FILE = "fake_model.json"


class Function(BaseModel):
    name: str
    arguments: str = "{}"

    @field_validator("arguments", mode="before")
    @classmethod
    def _as_json(cls, value: Any) -> Any:
        return json.dumps(value) if isinstance(value, dict) else value


class ToolCall(BaseModel):
    id: str = ""
    type: Literal["function"] = "function"
    function: Function


class Message(BaseModel):
    """An assistant message in OpenAI's chat shape."""

    role: Literal["assistant"] = "assistant"
    content: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] | None = None


def read_scripts(package: Package) -> dict[str | None, list[Message]]:
    """The replies by model name. A plain list serves every model, under the name None."""
    if FILE not in package.files:
        return {}
    path = package.path(FILE)
    content = text.decode(package.files[FILE].data, path)
    try:
        given = json.loads(content)
    except json.JSONDecodeError as error:
        raise InputError(Problem(path, error.lineno, f"not valid JSON: {error.msg}.")) from None
    except (RecursionError, ValueError):
        raise InputError(Problem(path, 1, "nested too deeply, or a number is too long.")) from None

    def refuse(key: KeyPath, message: str) -> InputError:
        located = document.parse(f'{{"": {content}}}', path)
        return InputError(Problem(path, located.place("", *key).line, message))

    scripts: dict[str | None, list[Message]] = {}
    for model, replies in given.items() if isinstance(given, dict) else [(None, given)]:
        at = () if model is None else (model,)
        if not isinstance(replies, list) or not replies:
            raise refuse(at, "expected a list of assistant messages.")
        for index, reply in enumerate(replies):
            try:
                scripts.setdefault(model, []).append(Message.model_validate(reply))
            except ValidationError as error:
                detail = error.errors()[0]
                key = ".".join(map(str, detail["loc"])) or "message"
                raise refuse((*at, index, *detail["loc"]), f"'{key}' {cause_of(detail)}") from None
    return scripts


def script_for(package: Package, model: str | None) -> list[Message]:
    scripts = read_scripts(package)
    if found := scripts.get(None) or scripts.get(model):
        return found
    if scripts:
        names = ", ".join(map(str, scripts))
        message = f"there are no replies for the model '{model or ''}'. It has: {names}."
    else:
        message = "the file is missing or empty. The fake model takes its replies from it."
    raise InputError(Problem(package.path(FILE), None, message, level=Level.BLOCKER))
