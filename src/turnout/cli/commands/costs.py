"""`turnout costs`."""

from typing import Annotated

import typer

from turnout.cli.options import Json, RouteFilter, WorkflowArg, pairs
from turnout.cli.terminal import print_json, print_table, say

DAYS_SHOWN = 14

commands = typer.Typer()


@commands.command()
def costs(
    workflow: WorkflowArg,
    run_id: Annotated[str | None, typer.Option("--run", metavar="RUN", help="Only this run.")] = None,
    route: RouteFilter = None,
    as_json: Json = False,
) -> None:
    """Show what model calls have cost. The figures are by route, step, model, phase and day."""
    from turnout.cli.session import call_sync
    from turnout.operations.views.costs import get_costs
    from turnout.reports.costs import Usage

    result = call_sync(get_costs, workflow=workflow, run_id=run_id, route=pairs("--route", route))
    if as_json:
        return print_json(result)
    if not result.total.calls:
        return say("No model calls.")
    sections: dict[str, list[tuple[str, Usage]]] = {
        "Route": [(f"{u.route_step_id}={u.route_id}" if u.route_id else "(shared)", u) for u in result.by_route],
        "Step": [(usage.step_id, usage) for usage in result.by_step],
        "Model": [(usage.model, usage) for usage in result.by_model],
        "Phase": [(usage.phase, usage) for usage in result.by_phase],
        "Day": [(usage.day, usage) for usage in result.by_day[-DAYS_SHOWN:]],
        "Total": [("", result.total)],
    }
    rows = []
    for heading, lines in sections.items():
        for number, (name, u) in enumerate(lines):
            counts = (u.calls, u.input_tokens, u.cache_read_tokens, u.cache_write_tokens, u.output_tokens)
            rows.append(["" if number else heading, name, *(f"{count:,}" for count in counts), u.cost])
    print_table(["", "", "Calls", "Input", "Cache read", "Cache write", "Output", "Cost"], rows)
    if result.total.unpriced_calls:
        say('\nTo price further calls to a model, add it to "budget.prices" in workflow.json.', dim=True)
    return None
