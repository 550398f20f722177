"""The functions of `display`, as template filters."""

from django import template

from webapp import display

register = template.Library()

for name in (
    *("score", "gap", "number", "reward", "rating", "dollars", "seconds", "p_value", "span"),
    *("counted", "when", "words"),
):
    register.filter(name, getattr(display, name))
