"""Creating a comparison's run. Its folder holds the variants, so that any process can execute or resume it."""

import json
from collections.abc import Sequence
from pathlib import Path

from turnout.agents.budget import limits, require_price
from turnout.agents.model_selection import models_for_step, options_for_step
from turnout.agents.models import inspect_model
from turnout.engine.lifecycle import launch
from turnout.engine.run import OwnedRun
from turnout.journal.events import RunCreated
from turnout.replay.case import RecordedRequest, read_tree, write_tree
from turnout.reports.comparisons import REQUEST, ComparisonRequest
from turnout.store import workflows
from turnout.store.home import Home
from turnout.store.tables import comparisons
from turnout.workflow.definition import Workflow, parse
from turnout.workflow.manifest import Budget
from turnout.workflow.snapshot import Snapshot
from turnout.workflow.variants import agents_of

_ROWS = "rows.json"


def check_models(variant: Workflow, budget: Budget) -> None:
    """Refuse a variant with a model that cannot be used, or whose cost could not be held to the budget."""
    manifest = variant.manifest.model_copy(update={"budget": budget})
    for step_id in agents_of(variant):
        for name in models_for_step(variant, step_id):
            model = inspect_model(manifest, name, options_for_step(variant, step_id))
            if limits(budget, "comparison"):
                require_price(model)


def create_run(
    home: Home,
    workflow: Workflow,
    request: ComparisonRequest,
    variants: Sequence[Workflow],
    rows: Sequence[RunCreated],
    actor: str,
) -> OwnedRun:
    """Own a new comparison, which spends from `workflow`'s budget. `rows` are the inputs that are no recordings."""
    key, revision = workflows.register(home.db, workflow), workflow.snapshot.revision
    created = RunCreated(workflow_key=key, revision=revision, kind="comparison", attended=False, actor=actor)
    run = launch.create(home, workflow, created)
    with run.journal.released_on_error():
        for position, variant in enumerate(variants):
            write_tree(_variant_folder(run, position), dict(variant.snapshot.files))
        requests = [{name: getattr(row, name) for name in RecordedRequest.model_fields} for row in rows]
        write_tree(run.folder, {_ROWS: json.dumps(requests).encode()})
        with home.db.transaction():
            comparisons.insert(home.db, run.id, REQUEST.dump_json(request).decode())
    return run


def stored_variants(run: OwnedRun, request: ComparisonRequest) -> list[Workflow]:
    folders = (_variant_folder(run, position) for position in range(len(request.variants)))
    return [parse(run.workflow.folder, Snapshot.of(read_tree(folder))) for folder in folders]


def stored_rows(run: OwnedRun) -> list[RecordedRequest]:
    return [RecordedRequest(**each) for each in json.loads((run.folder / _ROWS).read_bytes())]


def _variant_folder(run: OwnedRun, position: int) -> Path:
    return run.folder / "variants" / str(position)
