import { useState } from "react";
import { useLocation } from "wouter";
import type { Schemas } from "../../api/client";
import { UnsavedNotice } from "../../canvas/editing/Unsaved";
import { useOutline, useStepTitle } from "../../lib/labels";
import { runLink } from "../../lib/links";
import { ActionDialog } from "../../ui/ActionDialog";
import { Field } from "../../ui/Field";
import { Notice } from "../../ui/Notice";
import { QueryResult } from "../../ui/QueryResult";
import { RunOptions, useRunOptions } from "../runs/RunOptions";
import { UnsavedSettings } from "../settings/UnsavedSettings";

type Run = Schemas["Run"];

/** Starts a new run from one of a run's steps. It says which finished steps would do their work a second time. */
export function ForkDialog({ run, onClose }: { run: Run; onClose: () => void }) {
  const [, navigate] = useLocation();
  const [outline, titleOf] = [useOutline(run.workflow), useStepTitle(run.workflow)];
  const form = useRunOptions(run.workflow, "fork", run.run_id);
  const [start, setStart] = useState(unfinishedStep(run));
  const steps = outline.data?.steps.map(({ id }) => id) ?? [];
  const visited = new Set(run.steps.map(({ step_id }) => step_id).filter((id) => steps.includes(id)));
  const repeated = repeatedSteps(run, start).filter((id) => steps.includes(id));
  const optionGroup = (label: string, ids: string[]) => (
    <optgroup label={label}>
      {ids.map((id) => (
        <option key={id} value={id}>
          {titleOf(id)}
        </option>
      ))}
    </optgroup>
  );
  return (
    <ActionDialog
      title="Fork this run"
      submitLabel="Start the fork"
      operation="fork_run"
      args={{ run_id: run.run_id, from_step_id: start, ...form.options }}
      onDone={({ run_id }) => {
        form.discard();
        navigate(runLink(run_id));
      }}
      onClose={onClose}
    >
      <UnsavedNotice workflow={run.workflow} />
      <UnsavedSettings workflow={run.workflow} />
      <Field
        label="Start at"
        hint="The new run keeps the results from before this step, and follows the plan as it is now."
      >
        <select required value={start} onChange={({ target }) => setStart(target.value)}>
          <option value="">Choose a step</option>
          {optionGroup("Visited", [...visited])}
          {optionGroup(
            "Not visited",
            steps.filter((id) => !visited.has(id)),
          )}
        </select>
      </Field>
      {repeated.length > 0 && (
        <Notice tone="warn">
          The fork can run these finished steps again: <strong>{repeated.map(titleOf).join(", ")}</strong>. Whatever
          they sent, paid or changed will then happen a second time.
        </Notice>
      )}
      <QueryResult query={outline}>
        {(outline) => <RunOptions outline={outline} fallback={() => "As in this run"} form={form} />}
      </QueryResult>
    </ActionDialog>
  );
}

const topLevelVisits = (run: Run) => run.steps.filter(({ parent_step_id }) => !parent_step_id);

/** The step at which the run stopped. A run that finished its last step has none, so a person must choose. */
function unfinishedStep(run: Run): string {
  const last = topLevelVisits(run).at(-1);
  return last && last.status !== "completed" && last.status !== "skipped" ? last.step_id : "";
}

/** The scripts and agents that completed at or after the run's last visit to `start`. */
function repeatedSteps(run: Run, start: string): string[] {
  const visits = topLevelVisits(run);
  const index = visits.findLastIndex(({ step_id }) => step_id === start);
  const acted = ({ status, type }: Schemas["Visit"]) =>
    status === "completed" && !["routing", "branch", "human_input"].includes(type);
  return index < 0
    ? []
    : [
        ...new Set(
          visits
            .slice(index)
            .filter(acted)
            .map(({ step_id }) => step_id),
        ),
      ];
}
