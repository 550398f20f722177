"""A system's identity and its label."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class System:
    agent: str | None
    model: str | None
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return _short_hash([self.agent, self.model, self.settings], 12)

    @property
    def name(self) -> str:
        agent = None if self.agent == "builtin" and self.model else self.agent
        return " / ".join(filter(None, [agent, self.model]))

    @property
    def control(self) -> str | None:
        """BenchFlow's name for a system that tests the task, not an agent."""
        if self.name == "oracle" or self.agent == "oracle":
            return "oracle"
        return "empty" if self.name in ("nop", "noop") else None


def labels(systems: Iterable[System]) -> dict[str, str]:
    """Labels by system id. Settings are shown only where two names would clash."""
    namesakes: defaultdict[str, dict[str, System]] = defaultdict(dict)
    for system in systems:
        namesakes[system.name][system.id] = system
    result = {}
    for name, group in namesakes.items():
        described = {id_: _details(system) for id_, system in group.items()}
        shared = set.intersection(*map(set, described.values()))
        for id_, details in described.items():
            own = ", ".join(detail for detail in details if detail not in shared)
            result[id_] = f"{name} [{own}]" if own else name
    taken = list(result.values())
    return {
        id_: label if taken.count(label) == 1 else f"{label} [{id_}]"
        for id_, label in result.items()
    }


def _details(system: System) -> list[str]:
    details = ["imported"] if system.agent is None else []
    for key, value in sorted(system.settings.items()):
        shown = f"{value:g}" if isinstance(value, float) else str(value)
        brief = len(shown) <= 24 and shown.isprintable()
        details.append(f"{key}={shown if brief else '#' + _short_hash(value, 6)}")
    return details


def _short_hash(value: Any, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]
