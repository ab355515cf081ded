"""One pass: file what code can establish, let models judge the rest, and fix what can be proved.

Like a step's executor, it is run again after a crash, and skips what the pass's record shows as done.
"""

from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, get_args

from turnout.delivery.concurrency import in_thread, named_lock
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal, quoted
from turnout.journal.reader import run_row
from turnout.pulse import approvals, detection, drift, evidence, outages, passes
from turnout.pulse.auto_close import close_resolved
from turnout.pulse.facts import diagnoses, facts
from turnout.pulse.findings import FindingStore, Module, StoredFinding
from turnout.pulse.fixer import apply_or_hold, try_to_fix, wants_fix
from turnout.pulse.passes import PassRecord
from turnout.pulse.reverts import notice_reverts
from turnout.pulse.roles import PulseAgent, Toolbox, finish, has_called, models_of, reading_tools, visit_for
from turnout.pulse.verification import judge_by_backlog
from turnout.reports.runs import utc_datetime
from turnout.scheduling import pulse_timing
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.tables import pulse_requests
from turnout.workflow.definition import Workflow, load

GATE = PulseAgent("pulse_gate", max_turns=3)
REVIEWERS: dict[Module, PulseAgent] = {
    module: PulseAgent(f"pulse_{module}", max_turns=20) for module in get_args(Module)
}
MAX_RUNS_PER_PASS = 10_000
MAX_FIXES = 3
MAX_DRIFT_STEPS = 30
REMEMBERED_PASSES = 20
REPORTS = ("list_runs", "get_changelog", "get_evaluations", "get_costs")

NO_MODEL = (
    "No model is configured, so Pulse recorded only the problems that code can find, and drafted no fix. "
    "To have fixes drafted, set TURNOUT_MODEL, or capabilities.models.pulse in workflow.json."
)
NOTHING_NEW = "Nothing is new since the last pass, so no model was called."


async def review(run: OwnedRun, toolbox: Toolbox) -> None:
    """The work of a Pulse run. A workflow has one pass at a time."""
    await run.journal.commit()
    async with named_lock(run.home, f"pulse-{run.state.created.workflow_key}"):
        await (await in_thread(partial(_Review, run, toolbox))).execute()


class _Review:
    """The stages of a pass. Its plain methods use the database, so its coroutines call them in a thread."""

    def __init__(self, run: OwnedRun, toolbox: Toolbox) -> None:
        self._run, self._toolbox = run, toolbox
        self._db, self._key = run.home.db, run.state.created.workflow_key
        self._findings = FindingStore(run.home, self._key)
        self._earlier = [each for each in passes.recent(self._db, self._key, REMEMBERED_PASSES) if each.id != run.id]
        self._record = passes.find(self._db, self._key, run.id) or self._begin()
        self._runs: list[Row] = []

    async def execute(self) -> None:
        if self._record.status != "running":
            return
        await in_thread(self._file_runs)
        await in_thread(lambda: notice_reverts(self._findings, self._current()))
        await self._verify_fixes()
        await in_thread(self._file_checks_and_close)
        if not self._record.judged:
            await in_thread(partial(self._note, NO_MODEL))
        elif self._record.worklist is None and not await in_thread(self._has_news):
            await in_thread(partial(self._note, NOTHING_NEW))
        else:
            await self._judge()
        await approvals.withdraw_questions(self._run.home, self._key)
        await approvals.ask_about_fixes(self._run.home, self._key, self._run.workflow)
        await in_thread(self._end)

    def _end(self) -> None:
        with self._changing() as record:
            record.status, record.ended_at = "incomplete" if record.problems else "completed", datetime.now(UTC)
            record.reviewed = record.worklist is not None or not record.problems
            record.reviewed &= all(module in record.finished for module in record.worklist or () if module != "drift")
            tables.runs.mark_reviewed(self._db, record.backlog if record.reviewed else {})
            pulse_timing.update_frequency(self._db, self._key, record.started_at.timestamp())
            full = record.reviewed and len(record.backlog) == MAX_RUNS_PER_PASS
            if full and (left := tables.runs.count_unreviewed(self._db, self._key)):
                record.notes.append(f"{left} more runs wait for the next pass.")
                pulse_requests.add(self._db, self._key, record.notes[-1])
        passes.forget_old(self._db, self._key)

    def _begin(self) -> PassRecord:
        workflow = self._run.workflow
        due = list(drift.due_steps(self._db, self._key, workflow))
        with self._db.transaction():
            unreviewed = tables.runs.unreviewed(self._db, self._key, MAX_RUNS_PER_PASS)
            record = PassRecord(
                id=self._run.id,
                started_at=utc_datetime(self._run.state.updated_at),
                revision=workflow.snapshot.revision,
                contract=drift.CONTRACT,
                judged=bool(models_of(workflow)),
                backlog={run["id"]: run["updated_at"] for run in unreviewed},
                requested_because=pulse_requests.consume(self._db, self._key),
                due_steps=due,
            )
            passes.save(self._db, self._key, record)
        return record

    def _file_runs(self) -> None:
        """File the backlog. A run that has been resumed since this pass took it is left for a later pass."""
        runs = (run_row(self._db, run_id) for run_id in self._record.backlog)
        self._runs = [run for run in runs if run["updated_at"] == self._record.backlog[run["id"]]]
        detection.file_runs(self._run.home, self._findings, self._runs)

    async def _verify_fixes(self) -> None:
        for finding in await in_thread(self._findings.unclosed):
            with suppress(Refusal):  # The finding's history says why.
                await in_thread(partial(apply_or_hold, self._run, self._findings, finding))
        await judge_by_backlog(self._run.home, self._key, await in_thread(self._current), self._runs)

    def _file_checks_and_close(self) -> None:
        workflow = self._current()
        detection.file_checks(self._run.home, self._findings, workflow)
        outages.propose_retries(self._db, self._findings, self._key, workflow, self._run.id)
        outages_before = [each for each in self._findings.unclosed() if each.check_id == detection.OUTAGE]
        close_resolved(self._db, self._findings, self._key, workflow)
        for finding in (each for each in outages_before if self._findings.get(each.id).status == "resolved"):
            self._note(f"{finding.summary} It has cleared, and {finding.id} is closed as transient.")

    def _current(self) -> Workflow:
        try:
            return load(self._run.workflow.folder)
        except Refusal as refusal:
            raise Failure(refusal.code, refusal.message) from None

    def _has_news(self) -> bool:
        """Whether anything has changed since the last pass that is worth a model call."""
        record, last = self._record, next(iter(self._earlier), None)
        if record.backlog or last is None or (since := last.ended_at) is None:
            return True
        missed = not last.judged or (last.worklist is None and bool(last.problems))
        called = last.worklist or {}

        def is_news(finding: StoredFinding) -> bool:
            unreviewed = missed or finding.module in called or finding.changed_at > since
            return wants_fix(finding) and (finding.module == "technical" or unreviewed)

        changed = (last.revision, last.contract) != (record.revision, record.contract)
        drifted = bool(record.due_steps) and (missed or changed or "drift" in last.finished)
        return drifted or any(map(is_news, self._findings.unclosed()))

    async def _judge(self) -> None:
        """Faults in runs come first, so that the drift reviewer is told of their diagnoses and sees the fixed steps."""
        known = await in_thread(self._facts)
        await self._attempt("Gate", partial(self._plan_reviews, known))
        due = self._record.worklist or {}
        for module in (module for module in due if module != "drift"):
            await self._attempt(f"The {module} review", partial(self._review_runs, module, known))
        await self._fix(["technical", *{"strategic"}.intersection(self._record.finished)])
        if "drift" in due:
            await self._attempt("The drift review", self._review_drift)
        if not self._record.fix_queue:  # Advice on the plan waits for a pass that has no fault to fix.
            await self._fix({"drift"}.intersection(self._record.finished))

    def _facts(self) -> dict[str, Any]:
        return facts(self._db, self._run.workflow, self._record, self._earlier, self._runs, self._findings.unclosed())

    async def _plan_reviews(self, known: dict[str, Any]) -> None:
        """Code calls for the reviews that it knows to be due. Gate is asked only about runs in which it saw nothing."""
        wanted = {each.module for each in await in_thread(self._findings.unclosed) if wants_fix(each)}
        due: dict[Module, str] = {}
        if "strategic" in wanted:
            due["strategic"] = "There is a finding about scores, costs or the objective."
        if self._record.due_steps or "drift" in wanted:
            due["drift"] = "Steps are new or edited, or the plan has a fault."
        asks_gate = self._record.worklist is None and bool(self._record.backlog) and wanted <= {"drift"}
        if asks_gate:
            visit, tool = visit_for(self._run, "gate"), "record_pulse_worklist"
            await GATE.ask(self._run, visit, self._toolbox.operations([tool]), known, has_called(visit, tool))
            finish(self._run, visit)
        await in_thread(partial(self._set_worklist, due, asked_gate=asks_gate))

    def _set_worklist(self, due: dict[Module, str], *, asked_gate: bool) -> None:
        with self._changing() as record:
            if asked_gate and record.worklist is None:
                record.worklist = dict.fromkeys(
                    ("technical", "strategic"), "The model did not say which reviews are needed."
                )
            record.worklist = due | (record.worklist or {})

    async def _review_runs(self, module: Module, known: dict[str, Any]) -> None:
        run = self._run
        runs = self._runs or await in_thread(lambda: tables.runs.newest(self._db, self._key, "run", 2)[::-1])
        sample = await in_thread(partial(evidence.for_review, run.home, run.workflow, runs))
        material = {"why": (self._record.worklist or {})[module], "facts": known, **sample}
        filing = self._toolbox.operations(["record_pulse_finding"], module=module)
        visit = visit_for(run, f"{module}-review")
        text = await REVIEWERS[module].ask(
            run, visit, [*reading_tools(run, self._toolbox, *REPORTS), *filing], material
        )
        finish(run, visit)
        await in_thread(partial(self._conclude, module, text))

    async def _review_drift(self) -> None:
        run, workflow = self._run, await in_thread(self._current)

        def unreviewed() -> set[str]:
            return drift.due_steps(self._db, self._key, workflow).keys() & self._record.due_steps[:MAX_DRIFT_STEPS]

        if not (left := await in_thread(unreviewed)):
            return await in_thread(partial(self._conclude, "drift", "No step is due for review."))
        material = await in_thread(partial(self._drift_material, workflow, [s for s in workflow.steps if s in left]))
        names = ["get_workflow", "record_pulse_finding", "record_plan_drift_review"]
        visit, tools = visit_for(run, "drift-review"), self._toolbox.operations(names, module="drift")
        text = await REVIEWERS["drift"].ask(run, visit, tools, material, lambda: not unreviewed())
        finish(run, visit)
        if missed := await in_thread(unreviewed):
            raise Failure(ErrorCode.UNREVIEWED, f"It recorded no review of {quoted(sorted(missed))}.")
        return await in_thread(partial(self._conclude, "drift", text or f"It reviewed {quoted(sorted(left))}."))

    def _drift_material(self, workflow: Workflow, step_ids: list[str]) -> dict[str, Any]:
        definitions = evidence.definitions(self._run.home, workflow, step_ids)
        steps = [
            drift.review_context(workflow, self._findings, step_id) | {"definition": definition}
            for step_id, definition in zip(step_ids, definitions, strict=True)
        ]
        return {"steps": steps, "already_filed": diagnoses(self._findings.unclosed())}

    def _conclude(self, module: Module, text: str) -> None:
        with self._changing() as record:
            record.results.setdefault(module, text[:2000])
            record.finished = list(dict.fromkeys([*record.finished, module]))

    async def _fix(self, modules: Collection[str]) -> None:
        """Give the Fixer the most pressing findings of these modules."""
        for finding_id in await in_thread(partial(self._queue_fixes, modules)):
            fix = partial(try_to_fix, self._run, self._toolbox, self._findings, finding_id)
            await self._attempt(f"The fix for {finding_id}", fix)

    def _queue_fixes(self, modules: Collection[str]) -> list[str]:
        """Choose the findings to fix. A resumed pass keeps the ones that it chose."""
        wanted = [each for each in self._findings.unclosed() if wants_fix(each) and each.module in modules]
        wanted.sort(key=lambda each: (each.check_id != detection.FAILURE, -each.occurrences))
        with self._changing() as record:
            record.fix_queue = record.fix_queue or [each.id for each in wanted[:MAX_FIXES]]
        return record.fix_queue

    async def _attempt(self, what: str, work: Callable[[], Awaitable[None]]) -> None:
        """Run one stage. If it fails, that is reported and the other stages still run."""
        try:
            await work()
        except (Failure, Refusal) as error:
            await in_thread(partial(self._report_problem, f"{what} did not finish. {error.message}"))

    def _report_problem(self, text: str) -> None:
        with self._changing() as record:
            record.problems = list(dict.fromkeys([*record.problems, text]))

    def _note(self, text: str) -> None:
        with self._changing() as record:
            record.notes = list(dict.fromkeys([*record.notes, text]))

    @contextmanager
    def _changing(self) -> Iterator[PassRecord]:
        """Change the record. It is read again first, because the agents' tools write to it too."""
        with passes.changing(self._db, self._key, self._run.id) as self._record:
            yield self._record
