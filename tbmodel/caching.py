"""Memoisation that does not extend the lifetime of a user's private objects."""

from collections.abc import Callable
from functools import lru_cache, partial, wraps
from typing import Any, cast
from weakref import WeakKeyDictionary, ref


def cache_per_object[Function: Callable[..., Any]](max_size: int) -> Callable[[Function], Function]:
    """Return a decorator like `lru_cache`, with one cache of `max_size` results for each first argument.

    The first argument is held weakly, so its results are freed with it. A result must not refer to that argument.
    """

    def decorate(function: Function) -> Function:
        caches: WeakKeyDictionary[Any, Callable[..., Any]] = WeakKeyDictionary()

        @wraps(function)
        def call_cached(owner: Any, *args: Any, **kwargs: Any) -> Any:
            if owner not in caches:
                caches[owner] = lru_cache(max_size)(partial(_call_with_owner, function, ref(owner)))
            return caches[owner](*args, **kwargs)

        return cast(Function, call_cached)

    return decorate


def _call_with_owner(function: Callable[..., Any], get_owner: Callable[[], Any], *args: Any, **kwargs: Any) -> Any:
    return function(get_owner(), *args, **kwargs)
