"""The files that Turnout itself gives a run's steps: `item.json` and `error.json`."""

from turnout.engine.run import OwnedRun
from turnout.workflow import lossless_json
from turnout.workflow.steps import ERROR_FILE, ITEM_FILE
from turnout.workflow.variables import item_fields


def load_item(run: OwnedRun) -> None:
    """Read a child's item from its batch's file. Each owner does this again, so the copy need not be durable."""
    if (path := run.state.created.item_file) is None:
        return
    with (run.workflow.folder / path).open("rb") as file:
        file.seek(run.state.created.item_offset)
        item = lossless_json.loads(file.readline())["item"]
    run.item_fields = item_fields(item)
    if ITEM_FILE in run.workflow.plan.files_named:
        _write(run, ITEM_FILE, item)


def write_error(run: OwnedRun) -> None:
    """Describe the failure that a failure path is about."""
    if run.state.failure_to_handle:
        step_id, error = run.state.failure_to_handle
        _write(run, ERROR_FILE, {"step_id": step_id, "code": error.code, "message": error.message})


def _write(run: OwnedRun, name: str, content: object) -> None:
    run.inputs.mkdir(exist_ok=True)
    (run.inputs / name).write_bytes(lossless_json.dumps(content).encode(errors="replace"))
