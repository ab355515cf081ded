"""Pairs the plain JSON of a workflow with the fields of its file models, and so with their widening rules."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import BeforeValidator

from turnout.workflow.config import StepConfig
from turnout.workflow.edits.documents import Object, listed, members, objects
from turnout.workflow.edits.draft import Draft
from turnout.workflow.evaluation import EvaluationStep
from turnout.workflow.manifest import Manifest
from turnout.workflow.model import FileModel
from turnout.workflow.plan import Plan
from turnout.workflow.snapshot import EVALUATION_PLAN
from turnout.workflow.steps import BaseStep, Step
from turnout.workflow.widening_rules import AnyChange, Grant, Marker, Rule, entries

WORKFLOW = "the workflow"
UNDECLARED = AnyChange("oversight")
"""The rule of a field that declares none."""


@dataclass(frozen=True)
class Setting:
    """A field of a file model."""

    rules: tuple[Rule | Marker, ...]
    """Empty if the fields of its `models` have the rules."""
    models: tuple[type[FileModel], ...]
    """The file models that it can hold."""
    is_collection: bool
    default: Any
    readers: tuple[Any, ...]
    """The functions that turn a shorthand, such as one name in place of a list, into the full form."""

    def read(self, value: Any) -> Any:
        """The value as the loader would take it, still as plain JSON."""
        if value is None or value == "":
            return self.default
        for reader in self.readers:
            value = reader(value)
        return value

    def with_defaults(self, value: Any) -> Any:
        """Like `read`, with the defaults of the objects inside it filled in too."""
        value = self.read(value)
        if len(self.models) != 1 or (self.is_collection and not isinstance(value, list)):
            return value
        model = self.models[0]
        return [with_defaults(model, entry) for entry in value] if self.is_collection else with_defaults(model, value)


@dataclass(frozen=True)
class SettingsSection:
    """An object in a workflow's files, with the fields that its model has."""

    settings: Mapping[str, Setting]
    values: Object

    def get(self, key: str) -> Any:
        return self.settings[key].read(self.values.get(key))

    def grants(self) -> Iterator[tuple[str, Grant, Any]]:
        """Each granted value, with its field's name and rule."""
        for key in (key for key in self.values if key in self.settings):
            for rule in self.settings[key].rules:
                if isinstance(rule, Grant):
                    yield from ((key, rule, entry) for entry in entries(self.get(key)))


class Location(NamedTuple):
    """Where a section is, in terms that survive an edit."""

    subject: str
    """What a message calls its owner, such as `step "send"`."""
    prefix: str = ""
    """The keys that lead from the owner to the section, such as "backup."."""
    model: str = ""
    """Tells apart the sections that one owner has in several files."""


@cache
def settings_of(model: type[FileModel]) -> dict[str, Setting]:
    """A model's fields, by their keys in the file."""
    model.model_rebuild()
    found = {}
    for name, field in model.model_fields.items():
        models = tuple(_models_in(field.annotation))
        rules = tuple(each for each in field.metadata if isinstance(each, Rule | Marker))
        found[field.alias or name] = Setting(
            rules or (() if models else (UNDECLARED,)),
            models,
            get_origin(field.annotation) in (list, dict),
            None if field.is_required() or field.default_factory else field.default,
            tuple(each.func for each in field.metadata if isinstance(each, BeforeValidator)),
        )
    return found


def step_subject(step_id: str) -> str:
    """How a message refers to a step."""
    return f'step "{step_id}"'


def sections(draft: Draft) -> dict[Location, SettingsSection]:
    """Every object of the workflow that has rules to apply. A step's settings count only while the step exists."""
    found = dict(_walk(Location(WORKFLOW, model="manifest"), settings_of(Manifest), draft.manifest))
    found |= _walk(Location(WORKFLOW, model="plan"), settings_of(Plan), draft.plan)
    for step_id, step in draft.walk():
        found |= _walk(Location(step_subject(step_id), model="step"), step_settings(), step)
    for step in objects(draft.document(EVALUATION_PLAN).get("steps")):
        found |= _walk(Location(step_subject(str(step.get("id"))), model="scorer"), settings_of(EvaluationStep), step)
    configs = draft.configs()
    for step_id in draft.steps():
        location = Location(step_subject(step_id), model="config")
        found |= _walk(location, settings_of(StepConfig), configs.get(step_id, {}))
    return found


@cache
def step_settings() -> dict[str, Setting]:
    """The fields of every step type together, so that changing or misspelling a step's type hides none of them."""
    merged: dict[str, Setting] = {}
    for model in get_args(Step):
        for key, setting in settings_of(model).items():
            rules = tuple(dict.fromkeys((*merged.setdefault(key, setting).rules, *setting.rules)))
            merged[key] = replace(merged[key], rules=rules)
    return merged


def _walk(
    location: Location, settings: Mapping[str, Setting], values: Any
) -> Iterator[tuple[Location, SettingsSection]]:
    section = SettingsSection(settings, values if isinstance(values, dict) else {})
    yield location, section
    for key, setting in settings.items():
        # Steps are found through the plan, wherever they are defined.
        for model in () if setting.rules else (m for m in setting.models if not issubclass(m, BaseStep)):
            value = section.get(key)
            if not setting.is_collection:
                yield from _walk(location._replace(prefix=f"{location.prefix}{key}."), settings_of(model), value)
                continue
            for name, entry in named.items() if (named := members(value)) else enumerate(listed(value)):
                owner = "" if location.subject == WORKFLOW else f" of {location.subject}"
                yield from _walk(Location(f'{_noun(model)} "{name}"{owner}', model=key), settings_of(model), entry)


def _noun(model: type[FileModel]) -> str:
    return " ".join(re.findall("[A-Z][a-z]*", model.__name__)).lower().replace("mcp ", "")


def _models_in(annotation: Any) -> Iterator[type[FileModel]]:
    if isinstance(annotation, type) and issubclass(annotation, FileModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)


def with_defaults(model: type[FileModel], value: Any) -> Any:
    """An object of this model as plain JSON, with its defaults filled in and without unknown or unset keys."""
    if not isinstance(value, dict):
        return value
    filled = {key: setting.with_defaults(value.get(key)) for key, setting in settings_of(model).items()}
    return {key: entry for key, entry in filled.items() if entry is not None}
