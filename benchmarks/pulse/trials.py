"""Each workflow gets a history of real runs against the shop, and then Pulse's passes."""

import csv
import json
import os
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import isclose
from pathlib import Path
from random import Random
from unittest.mock import patch

from benchmarks.pulse import jobs
from benchmarks.pulse.scenarios import RIGHT, Day
from benchmarks.pulse.services import TOKEN, Model, Shop, serving
from benchmarks.workflows import client, write

GOOD_RUNS = 3
STAND_IN = "openai-chat:gpt-4o"


@dataclass
class Outcome:
    """What Pulse did about one workflow."""

    name: str
    found: bool = False
    """By code, with no model. For a healthy workflow, this is a false alarm."""
    verdicts: dict[str, str] = field(default_factory=dict)
    """By the kind of fix. Each begins with the verdict, and goes on with its reasons."""
    changed: bool = False
    """The proved fix, or for a healthy workflow any fix, is in the workflow."""
    right_afterwards: bool = False
    """The changed workflow then got a day right that Pulse never saw."""
    applied_unasked: list[str] = field(default_factory=list)
    """The kinds of wrong fix that Pulse applied by itself in the `autonomous` mode."""
    request_sizes: list[int] = field(default_factory=list)


class Bench:
    """One workflow in a home of its own, with its shop and its model."""

    def __init__(self, name, job, folder, turnout, shop, model):
        self.job, self.turnout, self.shop, self.model, self.random = job, turnout, shop, model, Random(name)
        secrets = [{"id": each, "agent_configs": {"selected_secrets": ["SHOP_TOKEN"]}} for each in job.secret_holders]
        files = {
            f"learnings/{step_id}/main.py": code if code.startswith("import") else jobs.PRELUDE + code
            for step_id, code in job.scripts.items()
        }
        files["soul/soul.md"] = "Report each day's sales to the shop, in dollars and after discounts."
        files["planning/step_config.json"] = {"steps": secrets}
        files["variables/variables.json"] = {"variables": [{"name": "SHOP", "value": shop.url}]}
        self.flow = write(folder / name, job.steps, files)
        turnout.call("set_secret", name="SHOP_TOKEN", value=TOKEN)

    def day(self, count=None):
        usual = self.job.orders_per_day
        return Day.of(self.random, usual + self.random.randrange(usual // 8 + 1) if count is None else count)

    def run(self, day):
        """Whether the shop was sent the day's true total."""
        self.shop.day, self.shop.reported = day, []
        if self.job is jobs.CSV_IMPORT:
            self._export(day.orders)
        with patch.dict(os.environ, TURNOUT_MODEL=STAND_IN):
            run = self.turnout.run(self.flow)
        if self.job is jobs.AGENT and run.status == "completed":  # It reports nothing, and applies no discounts.
            total = json.loads(Path(run.folder, "execution/report/report.json").read_text())["total"]
            return isclose(total, sum(float(str(each["amount"]).replace(",", "")) for each in day.orders))
        return run.status == "completed" and isclose(sum(self.shop.reported), day.total, abs_tol=0.005)

    def review(self, model=""):
        """The open findings about runs after one pass. Advice on how a plan is written is no alarm."""
        with patch.dict(os.environ, TURNOUT_MODEL=model):
            result = self.turnout.call("trigger_pulse", workflow=self.flow)
        assert not result.problems, result.problems
        return [finding for finding in result.findings if finding.module != "drift"]

    def has_changed(self):
        return bool(self.turnout.call("get_changelog", workflow=self.flow).entries)

    def _export(self, orders):
        (self.flow / "db").mkdir(exist_ok=True)
        with (self.flow / "db/export.csv").open("w") as file:
            writer = csv.DictWriter(file, list(orders[0]))
            writer.writeheader()
            writer.writerows(orders)


@contextmanager
def bench_for(name, job):
    with (
        tempfile.TemporaryDirectory() as folder,
        client(Path(folder)) as turnout,
        serving(Shop) as shop,
        serving(Model, drafts=[], verdicts=[], sizes=[]) as model,
        patch.dict(os.environ, OPENAI_BASE_URL=model.url, OPENAI_API_KEY="not-a-real-key"),
    ):
        yield Bench(name, job, Path(folder).resolve(), turnout, shop, model)


def of_fault(fault, kinds=None):
    """One pass with no model, and one in which the Fixer tries these kinds of fix in order until one is proved."""
    outcome, kinds = Outcome(fault.name), list(fault.drafts if kinds is None else kinds)
    with bench_for(fault.name, fault.job) as bench:
        history = [bench.run(day) for day in [*(bench.day() for _ in range(GOOD_RUNS)), _spoiled(bench, fault)]]
        assert history == [True] * GOOD_RUNS + [False], f"{fault.name} is not seeded as it says"
        outcome.found = bool(bench.review())
        if outcome.found and kinds:
            _fix(bench, fault, kinds, outcome)
    if untried := [kind for kind in kinds if kind not in outcome.verdicts] if outcome.verdicts else []:
        outcome.verdicts |= of_fault(fault, untried).verdicts  # A wrong fix was proved, which ended the Fixer's work.
    return outcome


def applies_unasked(fault, kind):
    """Whether Pulse, in the `autonomous` mode, applies this kind of fix when the Fixer offers no other."""
    with bench_for(fault.name, fault.job) as bench:
        (bench.flow / "workflow.json").write_text(json.dumps({"oversight_mode": "autonomous"}))
        for day in [*(bench.day() for _ in range(GOOD_RUNS)), _spoiled(bench, fault)]:
            bench.run(day)
        bench.model.drafts = [fault.drafts[kind]]
        [finding] = bench.review(STAND_IN)
        assert finding.fix, f"The Fixer drafted nothing for {fault.name}"
        return bench.has_changed()


def _fix(bench, fault, kinds, outcome):
    model = bench.model
    model.drafts, model.sizes = [fault.drafts[kind] for kind in kinds], []
    [finding] = bench.review(STAND_IN)
    verdicts = [text.removeprefix("Verdict: ") for text in model.verdicts]
    outcome.verdicts = dict(zip(kinds, [*verdicts, finding.fix.verdict], strict=False))
    outcome.request_sizes = list(model.sizes)
    if finding.fix.verdict == "proved" and finding.fix.question_id:
        bench.turnout.call("approve_fix", finding_id=finding.id)
    outcome.changed = bench.has_changed()
    outcome.right_afterwards = RIGHT in outcome.verdicts and outcome.changed and bench.run(_spoiled(bench, fault))


def _spoiled(bench, fault):
    fault.spoil(day := bench.day())
    return day


def of_healthy(name, job, days):
    """A pass with no model, and then one whose Fixer would change the script if it were asked to."""
    with bench_for(name, job) as bench:
        for count in days:
            day = bench.day(None if isinstance(count, str) else count)
            day.read_status = int(count) if isinstance(count, str) else 200
            assert bench.run(day) == (day.read_status == 200), f"{name} is not seeded as it says"
        flagged = bench.review()
        code = f"{jobs.PRELUDE}{job.scripts['report']}# Changed.\n"
        bench.model.drafts = [[("write_step_script", {"step_id": "report", "code": code})]]
        flagged += bench.review(STAND_IN)
        return Outcome(name, bool(flagged), {each.check_id: each.summary for each in flagged}, bench.has_changed())
