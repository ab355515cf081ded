"""Adapters that make PostgreSQL take and return values and rows as SQLite does."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, cast

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.numeric import Int4Dumper
from psycopg.types.string import StrDumperUnknown

from turnout.store.database import Row


def register_adapters(connection: psycopg.Connection[Row]) -> None:
    connection.adapters.register_dumper(str, _TextDumper)
    connection.adapters.register_dumper(bool, _BoolDumper)
    connection.adapters.register_loader("numeric", _NumericLoader)


class _TextDumper(StrDumperUnknown):
    """PostgreSQL refuses text with a NUL in it."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


class _BoolDumper(Int4Dumper):
    def dump(self, obj: Any) -> Buffer | None:
        return super().dump(int(obj))


class _NumericLoader(Loader):
    """The sum of a BIGINT column is a `numeric`, which would come as a Decimal."""

    def load(self, data: Buffer) -> float:
        return float(text) if b"." in (text := bytes(data)) else int(text)


def named_rows(cursor: psycopg.Cursor[Any]) -> Callable[[Sequence[Any]], Row]:
    """A row factory whose rows can be read by column name or by position."""
    result = cursor.pgresult
    return _row_class(tuple(map(result.fname, range(result.nfields))) if result else ())


@lru_cache(maxsize=512)
def _row_class(columns: tuple[bytes, ...]) -> Callable[[Sequence[Any]], Row]:
    names = [column.decode() for column in columns]
    positions = {name: names.index(name) for name in names}

    class NamedRow(tuple[Any, ...]):
        __slots__ = ()

        def keys(self) -> list[str]:
            return list(names)

        def __getitem__(self, key: Any) -> Any:
            return tuple.__getitem__(self, positions[key] if isinstance(key, str) else key)

    return cast(Callable[[Sequence[Any]], Row], NamedRow)
