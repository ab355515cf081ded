"""The typed values that a question collects with its answer, and how to read them as people type them."""

import math
import re
import time
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, WrapValidator, model_validator

from turnout.errors import quoted
from turnout.workflow.json_schema import is_number
from turnout.workflow.model import FileModel, Text, refuse_repeats
from turnout.workflow.variables import MAX_VALUE_BYTES, PLACEHOLDER, fits_environment
from turnout.workflow.widening_rules import HARMLESS, INSTRUCTION

FieldType = Literal["text", "number", "boolean", "date", "choice"]
FieldValue = bool | int | float | str
GivenValue = Annotated[
    FieldValue, WrapValidator(lambda value, check: value if isinstance(value, float) else check(value))
]
"""A value in a request. A number is passed on as it came, so that 4.20 keeps its last digit in a text field."""

MAX_DIGITS = 15
"""JSON readers hold a number as a double, which keeps this many digits."""

_BOOLEANS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
_NUMBER = re.compile(
    r"(?P<whole>[0-9]*|[1-9][0-9]{0,2}(?P<group>[,.' ])[0-9]{3}(?:(?P=group)[0-9]{3})*)"
    r"(?:(?P<point>[.,])(?P<fraction>[0-9]+))?"
)
_AMBIGUOUS_NUMBER = re.compile(r"([1-9][0-9]{0,2})[.,]([0-9]{3})")
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_DATE_FORMATS_WITH_NAMES = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")


class FormField(FileModel):
    """A typed value that a person gives with their answer."""

    name: Annotated[str, HARMLESS] = Field(pattern=r"^\w[\w.-]{0,99}$", description="Its key in response.json.")
    label: Annotated[str | None, HARMLESS] = None
    type: Annotated[FieldType, HARMLESS] = "text"
    choices: Annotated[list[Text], HARMLESS] = []
    required: Annotated[bool, HARMLESS] = True
    default: Annotated[Text | None, INSTRUCTION] = Field(None, description="It may use {{NAME}} and {{.field}}.")

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "choice" and not self.choices:
            raise ValueError('is a choice with no "choices". List them.')
        if self.type != "choice" and self.choices:
            raise ValueError('has choices. Set "type" to "choice".')
        refuse_repeats(self.choices, "choice")
        if self.default is not None and not PLACEHOLDER.search(self.default):
            try:
                self.read_default(self.default)
            except ValueError as error:
                raise ValueError(f"has a default that {error}") from None
        return self

    def read_default(self, text: str) -> FieldValue:
        """A default comes from a file or a program, where the point in "1.250" is a decimal point."""
        is_decimal = self.type == "number" and re.fullmatch(r"-?[0-9]+\.[0-9]{3}", text.strip())
        return read_value(f"{text.strip()}0" if is_decimal else text, self.type, self.choices)


def read_value(value: FieldValue, kind: FieldType, choices: Sequence[str]) -> FieldValue:
    """The value as a field of this type. A ValueError has the rest of a sentence that says what to type instead."""
    if kind == "number" and is_number(value):
        return _exact(Decimal(str(value)))
    text = str(value).lower() if isinstance(value, bool) else str(value).strip()
    match kind:
        case "number":
            return _read_number(text)
        case "date":
            return _read_date(text).isoformat()
        case "boolean":
            return _read_choice(text, _BOOLEANS, "yes or no")
        case "choice":
            return _read_choice(text, {each.casefold(): each for each in choices}, f"one of {quoted(choices)}")
        case "text" if not fits_environment(text):
            raise ValueError(f"must be text of up to {MAX_VALUE_BYTES // 1000} KB.")
    return text


def _read_choice(typed: str, meanings: Mapping[str, FieldValue], wanted: str) -> FieldValue:
    if typed.casefold() not in meanings:
        raise ValueError(f'is "{typed[:80]}". Type {wanted}.')
    return meanings[typed.casefold()]


def _read_number(typed: str) -> int | float:
    """Either "." or "," may be the decimal mark. Where that leaves a doubt, as in "1,250", nothing is guessed."""
    # Phones and spreadsheets write narrow spaces, curly apostrophes and a longer minus sign.
    text = "".join(" " if unicodedata.category(each) == "Zs" else each for each in typed[:80])
    text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("\N{MINUS SIGN}", "-")
    sign, digits = (text[0], text[1:]) if text.startswith(("-", "+")) else ("", text)
    if doubt := _AMBIGUOUS_NUMBER.fullmatch(digits):
        whole, fraction = f"{sign}{doubt[1]}", doubt[2].rstrip("0")
        decimal = f"{whole}.{fraction}{'0' * (len(fraction) in (0, 3))}"
        raise ValueError(f'is "{typed}", which can be read in two ways. Type {whole}{doubt[2]} or {decimal}.')
    parts = _NUMBER.fullmatch(digits)
    if not digits or not parts or (parts["group"] and parts["group"] == parts["point"]):
        raise ValueError(f'is "{typed[:80]}", which is not a number. Type one like 1234.50, with no unit.')
    whole = parts["whole"].replace(parts["group"] or " ", "")
    return _exact(Decimal(f"{sign}{whole or 0}.{parts['fraction'] or 0}"))


def _exact(number: Decimal) -> int | float:
    if not math.isfinite(number) or abs(number) >= 10**MAX_DIGITS or Decimal(str(float(number))) != number:
        raise ValueError(f"has more digits than can be kept exactly. Type a number of up to {MAX_DIGITS} digits.")
    return int(number) if number == number.to_integral_value() else float(number)


def _read_date(typed: str) -> date:
    text, readings = typed.replace(",", " "), set()
    for form in (*_DATE_FORMATS, *_DATE_FORMATS_WITH_NAMES):
        with suppress(ValueError):
            readings.add(date(*time.strptime(text, form)[:3]))
    if len(readings) > 1:
        either = " or ".join(f"{each} ({each.day} {each:%B})" for each in sorted(readings))
        raise ValueError(f'is "{typed}", which can be read in two ways. Type {either}.')
    if not readings:
        raise ValueError(f'is "{typed[:80]}", which is not a date. Type it as year-month-day, like 2030-12-31.')
    return readings.pop()
