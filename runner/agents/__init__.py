"""Agents. A new one is a function that takes a Turn, and a line in AGENTS."""

from collections.abc import Callable

from runner.agents import builtin, controls
from runner.agents.base import Turn

AGENTS: dict[str, Callable[[Turn], None]] = {
    "oracle": controls.oracle,
    "nop": controls.nop,
    "builtin": builtin.with_real_model,
    "scripted": builtin.with_fake_model,
}
