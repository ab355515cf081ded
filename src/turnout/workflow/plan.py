"""planning/plan.json."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, pairwise
from typing import Annotated

from pydantic import Field

from turnout.workflow.model import END, FileModel, InnerPath
from turnout.workflow.steps import (
    DelegatingStep,
    NestingStep,
    ParallelStep,
    PredefinedRoute,
    SequentialStep,
    Step,
    TaggedStep,
)
from turnout.workflow.widening_rules import FLOW, HARMLESS

MAX_STEPS = 50_000


class Plan(FileModel):
    """The contents of planning/plan.json."""

    steps: list[TaggedStep] = Field(max_length=MAX_STEPS, description="A run starts at the first step.")
    orphan_steps: list[TaggedStep] = Field([], max_length=MAX_STEPS, description="Steps that run only as sub-agents.")
    inputs: Annotated[list[InnerPath], HARMLESS] = Field(
        [], max_length=100, description="The names of the files that a calling workflow, or --file, supplies."
    )
    on_failure_step_id: Annotated[str | None, FLOW] = Field(
        None, description="Runs after any failure that no step handles. The run then fails with the original error."
    )

    def walk(self) -> Iterator[Step]:
        """Every step: those of the flow, orphans, and the sub-agents and inner steps defined inside either."""
        return _with_inline_steps([*self.steps, *self.orphan_steps])

    @cached_property
    def by_id(self) -> dict[str, Step]:
        return {step.id: step for step in self.walk()}

    @cached_property
    def writers(self) -> dict[str, list[str]]:
        """The ids of the steps that declare each output."""
        writers: dict[str, list[str]] = {}
        for step in self.walk():
            for name in step.outputs:
                writers.setdefault(name, []).append(step.id)
        return writers

    @cached_property
    def entry(self) -> str:
        return self.steps[0].id if self.steps else END

    @cached_property
    def _next_entries(self) -> dict[str, str]:
        return dict(pairwise([*(step.id for step in self.steps), END]))

    @cached_property
    def scopes(self) -> dict[str, "Plan"]:
        """The plan of each kind of child run, at any depth: by a for_each's id, or by "<parallel id>/<branch id>"."""
        nesting = (step for step in self.walk() if isinstance(step, NestingStep))
        inner = {name: steps for step in nesting for name, steps in step.scopes.items()}
        return {
            name: Plan.model_construct(steps=steps, orphan_steps=self.orphan_steps) for name, steps in inner.items()
        }

    @cached_property
    def parallel_around(self) -> dict[str, str]:
        """For each step within a parallel step of the flow, at any depth, that step's id."""
        parallel = (step for step in self.steps if isinstance(step, ParallelStep))
        return {inner.id: step.id for step in parallel for inner in _with_inline_steps([step]) if inner is not step}

    @cached_property
    def files_named(self) -> list[str]:
        """The names of all the files that its steps read: dependencies, route files and lists of items."""
        sources = (getattr(step, key, None) for step in self.walk() for key in ("route_source_file", "items_file"))
        return sorted({*(name for step in self.walk() for name in step.context_dependencies), *filter(None, sources)})

    def in_flow(self, step_id: str) -> bool:
        return step_id in self._next_entries

    def after(self, step: SequentialStep) -> str:
        """Where a run goes when this step of the flow makes no choice."""
        return step.next_step_id or self._next_entries[step.id]

    def sub_agent(self, route: PredefinedRoute) -> Step:
        return self.by_id[route.orphan_step_ref or route.route_id]

    def sub_agents(self, step: Step) -> dict[str, Step]:
        """The steps that this one may call, by route id."""
        routes = step.predefined_routes if isinstance(step, DelegatingStep) else []
        return {route.route_id: self.sub_agent(route) for route in routes}

    def delegates(self, step: Step) -> list[Step]:
        """Its sub-agents, and theirs."""
        return [each for child in self.sub_agents(step).values() for each in (child, *self.sub_agents(child).values())]


def _with_inline_steps(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, DelegatingStep):
            yield from _with_inline_steps(r.sub_agent_step for r in step.predefined_routes if r.sub_agent_step)
        elif isinstance(step, NestingStep):
            yield from _with_inline_steps(chain.from_iterable(step.scopes.values()))
