"""The command that compares prompts, models and settings."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from turnout.cli.commands.running import Inputs, Routes
from turnout.cli.options import Json, WorkflowArg, pairs
from turnout.cli.terminal import print_json
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal

commands = typer.Typer()


def _many(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


@commands.command()
def compare(
    workflow: WorkflowArg,
    models: Annotated[
        list[str] | None, _many("--model", "MODEL", "Add a variant that uses this provider:model.")
    ] = None,
    settings: Annotated[
        list[str] | None, _many("--settings", "KEY=VALUE,...", "Add a variant with these model settings.")
    ] = None,
    refs: Annotated[list[str] | None, _many("--ref", "REF", "Add the workflow at this git ref as a variant.")] = None,
    folders: Annotated[
        list[str] | None, _many("--folder", "FOLDER", "Add the workflow in this folder as a variant.")
    ] = None,
    combined: Annotated[
        list[str] | None,
        _many("--variant", "JSON", "Add a variant with any of name, model, settings, steps, ref and folder."),
    ] = None,
    steps: Annotated[
        list[str] | None, _many("--step", "STEP", "Apply --model and --settings only to this step.")
    ] = None,
    current: Annotated[bool, typer.Option(help="Use the workflow as it is now as the baseline.")] = True,
    cases: Annotated[list[str] | None, _many("--case", "NAME", "Use only this saved case.")] = None,
    runs: Annotated[int | None, typer.Option(metavar="N", help="Use the latest N runs.")] = None,
    variables: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, dir_okay=False, help="Use each row of a JSON Lines or CSV file."),
    ] = None,
    routes: Routes = None,
    inputs: Inputs = None,
    group: Annotated[str | None, typer.Option(metavar="NAME", help="The group, for rows of variables.")] = None,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="The most to spend; by default $5.")] = None,
    concurrency: Annotated[int, typer.Option(metavar="N", help="How many inputs run at a time.")] = 4,
    show: Annotated[str | None, typer.Option(metavar="ID", help="Print a stored comparison, with its diffs.")] = None,
    as_json: Json = False,
) -> None:
    """Compare prompts or models on the same inputs. With no variant, list earlier comparisons."""
    from turnout.cli import comparisons as printing
    from turnout.cli.session import submit
    from turnout.operations.authoring.comparisons import compare_workflow

    variants = [
        *({"model": model, "steps": steps or []} for model in models or ()),
        *({"settings": _settings(text), "steps": steps or []} for text in settings or ()),
        *({"ref": ref} for ref in refs or ()),
        *({"folder": folder} for folder in folders or ()),
        *(_json(text, "--variant") for text in combined or ()),
    ]
    if steps and not (models or settings):
        raise Refusal(ErrorCode.USAGE, "--step says where --model and --settings apply. Give one of those too.")
    if not variants and (cases or runs or variables or budget):
        raise Refusal(ErrorCode.USAGE, "Say what to compare with --model, --settings, --ref, --folder or --variant.")
    if variants and show:
        raise Refusal(ErrorCode.USAGE, "--show prints a stored comparison. Use it with no variants.")
    if not variants:
        return _print_stored(workflow, show, as_json)
    result = submit(
        compare_workflow,
        [] if as_json else [printing.print_progress],
        workflow=workflow,
        variants=variants,
        include_current=current,
        cases=cases or None,
        runs=runs,
        variables=_rows(variables) if variables else None,
        route_selections=pairs("--route", routes),
        human_inputs=pairs("--input", inputs),
        group_name=group,
        budget_usd=budget,
        concurrency=concurrency,
    )
    print_json(result) if as_json else printing.print_comparison(result, workflow, with_diffs=False)
    raise typer.Exit(int(result.status != "completed" or not all(each.cases for each in result.variants)))


def _print_stored(workflow: str, run_id: str | None, as_json: bool) -> None:
    from turnout.cli import comparisons as printing
    from turnout.cli.session import call_sync
    from turnout.operations.authoring.comparisons import get_comparison, list_comparisons

    if run_id:
        stored = call_sync(get_comparison, run_id=run_id)
        return print_json(stored) if as_json else printing.print_comparison(stored, workflow, with_diffs=True)
    listed = call_sync(list_comparisons, workflow=workflow)
    return print_json(listed) if as_json else printing.print_list(listed.comparisons, workflow)


def _settings(text: str) -> Any:
    """Either a JSON object, or pairs such as `temperature=0,thinking=low`."""
    if text.lstrip().startswith("{"):
        return _json(text, "--settings")
    settings: dict[str, Any] = {key: value.strip() for key, value in pairs("--settings", text.split(",")).items()}
    for key, value in settings.items():
        with suppress(Refusal):
            settings[key] = _json(value, key)
    return settings


def _json(text: str, name: str) -> Any:
    from turnout.workflow.parsing import parse_json

    return parse_json(text.encode(errors="replace"), name)


def _rows(path: Path) -> list[Any]:
    from turnout.engine.executors.child_runs.item_files import parse_items

    name = str(path) if path.suffix.lower() in (".json", ".jsonl", ".ndjson", ".csv", ".tsv") else f"{path} as .jsonl"
    try:
        return parse_items(path.read_bytes(), name, "$[*]")
    except Failure as failure:
        raise Refusal(ErrorCode.INVALID_FILE, failure.message) from None
