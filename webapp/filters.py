"""Template filters: the functions of `display`, and Markdown."""

from django import template
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

from webapp import display

register = template.Library()

for name in (
    *("score", "gap", "number", "reward", "rating", "dollars", "seconds", "p_value", "span"),
    *("counted", "when", "words"),
):
    register.filter(name, getattr(display, name))

# Tags, links and images stay as the characters typed: nothing loads, runs or goes unseen.
_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False})
    .enable("table")
    .disable(["link", "image", "autolink", "reference", "entity"])
)


@register.filter
def markdown(text: str) -> SafeString:
    return SafeString(_MARKDOWN.render(text))
