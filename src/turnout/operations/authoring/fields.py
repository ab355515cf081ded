"""An edit's arguments, taken from a file model so that the two cannot disagree. Values arrive as plain JSON."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidatorFunctionWrapHandler, WrapValidator, create_model
from pydantic_core import to_jsonable_python

from turnout.signatures import Fields

T = TypeVar("T")


def _as_written(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    validate(value)
    return to_jsonable_python(value)


Plain = Annotated[T, WrapValidator(_as_written)]
"""Checked as a T, but handed over as it was written, so that no default finds its way into a file."""

KeysToRemove = Annotated[Sequence[str], Field(description="Unknown or misspelt keys to remove.")]


def fields_of(model: type[BaseModel], *, without: Collection[str] = ()) -> Callable[[], Fields]:
    """The arguments for creating an object of this model. Use it as `**fields: Annotated[Any, fields_of(Model)]`."""
    return lambda: _fields(model, without, required=True)


def changes_to(model: type[BaseModel], *, without: Collection[str] = (), deep: bool = False) -> Callable[[], Fields]:
    """The arguments for updating one: each is optional, and null clears it. `deep` does the same for nested ones."""
    return lambda: _fields(model, without, deep=deep)


def _fields(model: type[BaseModel], without: Collection[str], *, required: bool = False, deep: bool = False) -> Fields:
    model.model_rebuild()
    found: Fields = {}
    for name, field in model.model_fields.items():
        if name in without:
            continue
        kind: Any = _patch(field.annotation) if deep else field.annotation
        kind = Annotated[(kind, *field.metadata)] if field.metadata else kind
        if required and field.is_required():
            found[name] = (_plain(kind), Field(description=field.description))
        else:
            # A factory keeps "default": null out of the schema, where it would say that absent and null are alike.
            found[name] = (_plain(kind | None), Field(default_factory=NoneType, description=field.description))
    return found


def _plain(kind: Any) -> Any:
    return Annotated[kind, WrapValidator(_as_written)]


def _patch(kind: Any) -> Any:
    if get_origin(kind) is dict:
        key, value = get_args(kind)
        return dict[key, _patch(value) | None]  # type: ignore[valid-type,misc]
    if get_origin(kind) in (Union, UnionType):
        return Union[tuple(map(_patch, get_args(kind)))]  # noqa: UP007
    return _patch_model(kind) if isinstance(kind, type) and issubclass(kind, BaseModel) else kind


@cache
def _patch_model(model: type[BaseModel]) -> type[BaseModel]:
    config = ConfigDict(extra="forbid", strict=True)
    fields = _fields(model, (), deep=True)
    return create_model(f"{model.__name__}Changes", __doc__=model.__doc__, __config__=config, **fields)
