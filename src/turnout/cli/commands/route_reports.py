"""The commands that report on each route, such as `activity` and `evals`."""

from typing import TYPE_CHECKING, Annotated

import typer

from turnout.cli.options import Json, RouteFilter, WorkflowArg, pairs
from turnout.cli.terminal import local_time, print_json, print_table, say

if TYPE_CHECKING:
    from turnout.reports.activity import RouteActivity
    from turnout.reports.evaluations import RouteScores, RunScore, Trend

commands = typer.Typer()

BARS = "▁▂▃▄▅▆▇█"
CHANGE_MARK = "|"


@commands.command()
def activity(workflow: WorkflowArg, as_json: Json = False) -> None:
    """Show how each route is doing. That is its latest run, its Pulse status and what blocks it."""
    from turnout.cli.session import call_sync
    from turnout.operations.views.route_reports import get_activity

    result = call_sync(get_activity, workflow=workflow)
    if as_json:
        return print_json(result)
    rows = [
        [
            _route_name(route),
            *([run.status, local_time(run.created_at), run.run_id] if (run := route.run) else ["never run", "", ""]),
            route.pulse.status if route.pulse else "not reviewed",
            _obstacle(route),
        ]
        for route in result.routes
    ]
    print_table(["Route", "Latest run", "Started", "Run", "Pulse", "Held up by"], rows)
    for run in (*result.failures, *result.interrupted):
        route_name = f"{run.route_step_id}={run.route_id}" if run.route_id else "(no route)"
        say(f"\n{route_name}: run {run.run_id} ({', '.join(filter(None, [run.status, run.group_name]))})", run.status)
        say(run.error.message if run.error else "The process that ran it has stopped.")
    if count := result.failure_count:
        say(f"\nUnresolved failures: {count}. Resume or fork each, or: turnout dismiss RUN", dim=True)
    for route in result.routes:
        if (blocker := route.blocker) and blocker.questions:
            say(f"\n{_route_name(route)}: run {blocker.run_id} ({blocker.status})", blocker.status)
            say(" ".join(each.question for each in blocker.questions))
        for report in (route.update, route.pulse):
            if report and report.status in ("attention", "blocked"):
                say(f"\n{_route_name(route)}: {report.title} ({report.status})", "warning")
                say(report.message)
    for tick in result.refused:
        say(f"\nSchedule {tick.schedule_id} was refused at {local_time(tick.due_at)}", "failed")
        say(tick.reason or "")
    return None


@commands.command()
def evals(
    workflow: WorkflowArg,
    route: RouteFilter = None,
    limit: Annotated[int, typer.Option(help="How many of each route's completed runs to cover.")] = 30,
    as_json: Json = False,
) -> None:
    """Show scores over time, and their trend on each route."""
    from turnout.cli.session import call_sync
    from turnout.operations.views.route_reports import get_evaluations

    result = call_sync(get_evaluations, workflow=workflow, route=pairs("--route", route), limit=limit)
    if as_json:
        return print_json(result)
    rows = [[_route_name(each), *_trend_cells(trend)] for each in result.routes for trend in each.steps]
    if not rows:
        return say("Nothing is evaluated. Add a step to evaluation/evaluation_plan.json.")
    headings = ["Route", "Step", "Latest", "Mean", "Change", "Scored", "Skipped", "Failed", "Oldest to newest"]
    print_table(headings, rows)
    marked = {each.run_id: each for route in result.routes for t in route.steps for each in t.scores if each.changed}
    for score in sorted(marked.values(), key=lambda each: each.at):
        say(f"{CHANGE_MARK} {local_time(score.at)}, run {score.run_id}: {_what_changed(score)}", dim=True)
    return None


def _what_changed(score: "RunScore") -> str:
    models = ", ".join(sorted({model for models in score.models.values() for model in models}))
    descriptions = {"revision": f"new revision {score.revision[:8]}", "model": f"new model (it used {models})"}
    return " and ".join(descriptions[each] for each in score.changed)


def _route_name(route: "RouteActivity | RouteScores") -> str:
    return f"{route.routing_step_id}={route.route_id}" if route.route_id else "(no route)"


def _obstacle(route: "RouteActivity") -> str:
    if route.blocker:
        return f"a {route.blocker.status} run"
    return "a step's report" if route.update and route.update.status == "blocked" else ""


def _bar(score: "RunScore") -> str:
    if score.score is None or not score.max_score:
        return "!"
    return BARS[round(score.score / score.max_score * (len(BARS) - 1))]


def _trend_cells(trend: "Trend") -> list[object]:
    shares = ["-" if share is None else f"{share:.0%}" for share in (trend.latest, trend.mean)]
    change = "-" if trend.change is None else f"{trend.change:+.0%}"
    bars = "".join(CHANGE_MARK * bool(each.changed) + _bar(each) for each in trend.scores if each.status != "skipped")
    return [trend.step_id, *shares, change, trend.scored, trend.skipped, trend.failed, bars]
