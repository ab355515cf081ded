"""The code that a visit runs: the step's as it was when the run was created, or a repaired version of it."""

from collections.abc import Iterator
from pathlib import Path

from turnout.engine.context import StepContext
from turnout.engine.environment.access import code_folder
from turnout.journal.events import ScriptRewritten
from turnout.workflow.parsing import text_of
from turnout.workflow.steps import RegularStep

MAIN = "main.py"
HELPER = Path(__file__).with_name("turnout_step.py")


def earlier_rewrites(ctx: StepContext[RegularStep]) -> Iterator[ScriptRewritten]:
    """The versions that led to this visit in the repair that it is a try of, latest first."""
    visit = ctx.visit
    while visit.started.retry_of is not None:
        visit = ctx.run.state.visits[visit.started.retry_of]
        if visit.rewrite:
            yield visit.rewrite
        elif visit.status != "interrupted":
            return


def version_to_run(ctx: StepContext[RegularStep]) -> ScriptRewritten | None:
    """The repaired version that this visit runs, or None for the saved script."""
    return next(earlier_rewrites(ctx), ctx.run.state.repaired.get(ctx.step.id))


def code_of(ctx: StepContext[RegularStep], version: ScriptRewritten | None) -> dict[str, bytes]:
    """The step's code files, with the repaired `main.py` if there is one."""
    return ctx.run.workflow.snapshot.code[ctx.step.id] | ({MAIN: version.source.encode()} if version else {})


def script_at(ctx: StepContext[RegularStep], rewritten_in: int | None) -> Path:
    """The path of the run's copy of a script. Visits that run the same version share it."""
    folder = code_folder(ctx.run) / ctx.step.id
    return (folder if rewritten_in is None else folder / f".repair-{rewritten_in}") / MAIN


def lay_out(files: dict[str, bytes], folder: Path) -> None:
    """Write a step's code into a folder, with `turnout_step.py` beside it if the code imports that."""
    if any(HELPER.stem in text_of(data, "replace") for name, data in files.items() if name.endswith(".py")):
        files = files | {HELPER.name: HELPER.read_bytes()}
    for name, data in files.items():
        # Python cannot read source that was saved as UTF-16.
        content = text_of(data, "surrogateescape").encode(errors="surrogateescape") if name.endswith(".py") else data
        if not (path := folder / name).exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
