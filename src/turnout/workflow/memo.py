"""A memoizing decorator whose cache lives only as long as the workflow that it is about."""

from collections.abc import Callable
from functools import lru_cache, partial, wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

MAX_VARIANTS = 32


def memoized(function: F) -> F:
    """Cache a function's results on its first argument. A global cache would keep every old revision alive."""
    name = f"{function.__module__}.{function.__name__}"

    @wraps(function)
    def cached(owner: object, *arguments: object) -> object:
        if name not in (memos := vars(owner)):
            memos[name] = lru_cache(MAX_VARIANTS)(partial(function, owner))
        return memos[name](*arguments)

    return cast(F, cached)
