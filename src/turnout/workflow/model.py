"""What every object in a workflow's files has in common."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from turnout.errors import closest, letters

END = "end"
UPPER_NAME = "[A-Z][A-Z0-9_]*"
"""How variables and secrets are named."""
SECRET_REFERENCE = re.compile(rf"\bsecret:({UPPER_NAME})\b")
T = TypeVar("T")


class FileModel(BaseModel):
    """The base of all file models. Types are strict; blanks and unknown keys are allowed, but likely typos are not."""

    model_config = ConfigDict(strict=True, frozen=True, extra="allow", defer_build=True)

    misplaced: ClassVar[dict[str, str]] = {}
    """Keys that belong to a similar object, each with what to write here instead."""

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        present = {key: value for key, value in data.items() if value is not None and value != ""}
        known = _keys(cls)
        if not known.issuperset(present):
            for key in (key for key in present if key not in known):
                cls._refuse_typo(key, data)
        return present

    @classmethod
    def _refuse_typo(cls, key: str, data: dict[str, Any]) -> None:
        if remedy := cls.misplaced.get(key):
            raise ValueError(f'has "{key}", which does not belong here. {remedy}')
        # A key that resembles one which is also there is the user's own, unless only its spelling differs.
        candidates = [name for name in _keys(cls) if name not in data or letters(name) == letters(key)]
        if meant := closest(key, candidates):
            raise ValueError(f'has an unknown key "{key}". Did you mean "{meant}"?')


@cache
def _keys(model: type[FileModel]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in model.model_fields.items())


def refuse_repeats(names: Iterable[str], what: str) -> None:
    """Raise a validation error if a name occurs twice, ignoring case."""
    seen: set[str] = set()
    for name in names:
        if name.casefold() in seen:
            raise ValueError(f'has the {what} "{name}" twice. Rename or remove one.')
        seen.add(name.casefold())


def _folder_name(value: str) -> str:
    if value.casefold() == END:
        raise ValueError(f'is "{value}", which is reserved for stopping a run. Choose another id.')
    if not re.fullmatch(r"[^\W_][\w.-]*", value) or len(value.encode()) > 200:
        raise ValueError(
            f'is "{value[:80]}", but may have only letters, digits, "-", "_" and ".", and no spaces. Start with a '
            "letter or digit, and use at most 200 characters."
        )
    return value


def _inner_path(value: str) -> str:
    if "\0" in value or "\\" in value or {"", ".", ".."} & set(value.split("/")):
        raise ValueError(f'is "{value}". Use a relative path with "/" between names and no "..", such as "out.json".')
    return value


def upper_name(value: str) -> str:
    """The name of a secret or a variable. Raises ValueError, with the rest of a sentence about it, if it is none."""
    if not re.fullmatch(UPPER_NAME, value):
        example = re.sub(r"[^A-Z0-9]+", "_", value.upper()).lstrip("0123456789_").rstrip("_") or "MY_VALUE"
        raise ValueError(f'is "{value}". Use capital letters, digits and "_", such as "{example}".')
    return value


def _scalar_text(value: Any) -> Any:
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value) if isinstance(value, int | float) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Id = Annotated[str, AfterValidator(_folder_name)]
InnerPath = Annotated[str, AfterValidator(_inner_path)]
UpperName = Annotated[str, AfterValidator(upper_name)]
Text = Annotated[str, BeforeValidator(_scalar_text, json_schema_input_type=str | float | bool)]
"""Text, which people also write as a bare number or boolean."""
OneOrMore = Annotated[list[T], BeforeValidator(_listed, json_schema_input_type=str | list[str])]
