"""The active language of the current thread or task."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tbmodel.locales.catalogs import ENGLISH

_active_language: ContextVar[str] = ContextVar("language")
_resolvers: list[Callable[[], str | None]] = []


def get_language() -> str:
    """Return the active language code. If none is set, use the first resolver that has one, or else English."""
    code = _active_language.get(None)
    if code is not None:
        return code or ENGLISH
    for resolve_language in _resolvers:
        if code := resolve_language():
            set_language(code)
            return code
    return ENGLISH


def set_language(code: str) -> None:
    """Activate the language `code` for the rest of this thread or task."""
    _active_language.set(code)


@contextmanager
def override_language(code: str) -> Iterator[None]:
    """Activate the language `code` inside the `with` block."""
    token = _active_language.set(code)
    try:
        yield
    finally:
        _active_language.reset(token)


def register_language_resolver(resolver: Callable[[], str | None]) -> None:
    """Register a function that returns the language code, or None, in a thread that has no active language."""
    _resolvers.append(resolver)
