"""The main result of a page or document, as translated text and a style."""

from typing import NamedTuple


class Headline(NamedTuple):
    """A result's `text`, with the `context` line shown above it and an optional `detail` paragraph below."""

    tone: str  # a CSS class of parts.css
    context: str
    text: str
    detail: str = ""
