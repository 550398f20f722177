"""One trial, and the rules that give it exactly one outcome."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, slots=True)
class Trial:
    task: str
    name: str  # Unique in its job.
    reward: float | None
    error: str | None = None
    error_category: str | None = None
    verifier_error: str | None = None
    verifier_error_category: str | None = None
    cost_usd: float | None = None
    attempts: int = 1
    repeat: str = ""  # What an imported table's trial column said.
    # An imported score has none of these.
    folder: Path | None = None
    result: Mapping[str, Any] = field(default_factory=dict)
    config: Mapping[str, Any] = field(default_factory=dict)

    @property
    def scored(self) -> bool:
        return self.reward is not None

    @property
    def passed(self) -> bool:
        return self.reward == 1

    @property
    def outcome(self) -> str:
        """A reward decides, even beside an error: a graded timeout passes or fails."""
        if self.scored:
            return "passed" if self.passed else "failed"
        return "verifier_errored" if self.verifier_error and not self.error else "errored"

    @property
    def execution(self) -> str:
        if not self.error:
            return "completed"
        endings = {"timeout": "timed_out", "agent_integration": "integration_failed"}
        return endings.get(self.error_category or "", "errored")

    @property
    def assessment(self) -> str:
        return "scored" if self.scored else "error" if self.verifier_error else "unscored"

    @property
    def usage(self) -> Mapping[str, Any]:
        return self.result.get("agent_result") or {}

    @property
    def timing(self) -> Mapping[str, float]:
        return self.result.get("timing") or {}
