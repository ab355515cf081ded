"""Printing comparisons."""

from collections.abc import Sequence
from difflib import unified_diff

from turnout.cli.terminal import duration, local_time, print_table, say
from turnout.journal.events import Event, VisitEnded
from turnout.journal.state import RunState
from turnout.reports.comparisons import Comparison, ComparisonSummary, OutputChange, VariantResult, VariantSummary

MAX_LISTED = 10
_DIFF_STYLES = {"+": "completed", "-": "failed"}


def print_progress(state: RunState, event: Event) -> None:
    """A listener that names each input as it is finished."""
    if isinstance(event, VisitEnded) and (visit := state.visits[event.visit]).started.parent is None:
        say(f"Compared {visit.step_id}", err=True, dim=True)


def print_comparison(comparison: Comparison, workflow: str, *, with_diffs: bool) -> None:
    variants = comparison.variants
    evaluators = list(dict.fromkeys(score.step_id for variant in variants for score in variant.scores))
    headings = ["Variant", "Cases", "Completed", *evaluators, "Gates passed", "Cost a case", "Median time", "Changed"]
    changed = ["baseline", *(len(variant.changed) for variant in variants[1:])]
    print_table(headings, [[*_cells(each, evaluators), count] for each, count in zip(variants, changed, strict=True)])
    for position, variant in enumerate(variants):
        results = [(each.name, each.results[position]) for each in comparison.inputs]
        _print_notable(variant.name, [pair for pair in results if pair[1].changes or pair[1].reason], with_diffs)
    say()
    if any(variant.inconclusive for variant in variants):
        say("An input that is inconclusive for one variant counts in no variant's figures.", "warning")
    if comparison.status != "completed":
        progress = f"It is {comparison.status} after {comparison.finished_count} of {comparison.input_count} inputs."
        say(comparison.error.message if comparison.error else progress, comparison.status)
    diffs = "" if with_diffs else f" See the diffs with: turnout compare {workflow} --show {comparison.run_id}"
    say(f"Spent {comparison.usage.cost}.{diffs}", dim=True)


def print_list(comparisons: Sequence[ComparisonSummary], workflow: str) -> None:
    rows = [
        [
            each.run_id,
            local_time(each.created_at),
            each.status,
            f"{each.finished_count}/{each.input_count}",
            each.usage.cost,
            ", ".join(variant.name for variant in each.variants),
        ]
        for each in comparisons
    ]
    if rows:
        print_table(["Comparison", "Started", "Status", "Inputs", "Spent", "Variants"], rows)
    say(f"Start a comparison with: turnout compare {workflow} --model PROVIDER:MODEL (or --settings, --ref, --folder)")


def _cells(variant: VariantSummary, evaluators: list[str]) -> list[object]:
    if not variant.cases:
        return [variant.name, 0, *["-"] * (len(evaluators) + 4)]
    scores = {
        each.step_id: f"{each.mean:.0%}" + f" of {each.cases}" * (each.cases < variant.cases) for each in variant.scores
    }
    return [
        variant.name,
        variant.cases,
        variant.completed,
        *(scores.get(step_id, "-") for step_id in evaluators),
        f"{variant.gates_passed}/{variant.gates}" if variant.gates else "-",
        "unpriced" if variant.usd_per_case is None else f"${variant.usd_per_case:.4f}",
        duration(variant.median_seconds or 0),
    ]


def _print_notable(variant: str, results: list[tuple[str, VariantResult]], with_diffs: bool) -> None:
    if results:
        say(f"\n{variant}", bold=True)
    for name, result in results if with_diffs else results[:MAX_LISTED]:
        if result.reason:
            say(f"  {name} ({result.status}): {result.reason}", "failed" if result.status == "failed" else "warning")
        if result.changes:
            say(f"  {name} (changed): {', '.join(change.subject for change in result.changes)}")
        for change in result.changes if with_diffs else ():
            _print_diff(change)
    if not with_diffs and len(results) > MAX_LISTED:
        say(f"  and {len(results) - MAX_LISTED} more")


def _print_diff(change: OutputChange) -> None:
    say(f"    {change.subject}", dim=True)
    old, new = ((text or "").splitlines() for text in (change.baseline, change.variant))
    for line in list(unified_diff(old, new, lineterm=""))[3:]:  # after the file names and the first range
        say(f"      {line}", _DIFF_STYLES.get(line[0]))
