import { StepForward, Wrench } from "lucide-react";
import { useLocation } from "wouter";
import { call, type Schemas } from "../../api/client";
import { useCan } from "../../api/permissions";
import { planDraft, UnsavedNotice, useUnsavedSteps } from "../../canvas/editing/Unsaved";
import { useHasDraft } from "../../lib/drafts";
import { stepLink } from "../../lib/links";
import { ActionButton } from "../../ui/ActionButton";
import { Confirm } from "../../ui/ActionDialog";
import { Button } from "../../ui/Button";
import { showError } from "../../ui/Toasts";
import { useUnsavedSections } from "../settings/sections";
import { UnsavedSettings } from "../settings/UnsavedSettings";

type Props = { run: Schemas["Run"] };

/** Opens the step at which a run failed. The plan then offers to try it on this run's inputs, and to resume. */
export function FixStep({ run }: Props) {
  const [, navigate] = useLocation();
  const visit = failedVisit(run);
  if (!useCan("apply_edits") || !visit) return null;
  const open = (stepId: string) => navigate(stepLink(run.workflow, stepId, { editor: true, run: run.run_id }));
  return (
    <Button icon={Wrench} onClick={() => innermostFailure(run.run_id, visit).then(open, showError)}>
      Fix this step
    </Button>
  );
}

const failedVisit = ({ steps }: Schemas["Run"]) =>
  steps.findLast(({ status, parent_step_id }) => status === "failed" && !parent_step_id);

/** The id of the step that failed. For a batch or a parallel step, it is the step inside the first failed child run. */
async function innermostFailure(run_id: string, visit: Schemas["Visit"]): Promise<string> {
  if (!visit.children?.statuses.failed || visit.type === "workflow") return visit.step_id;
  const [child] = (await call("list_child_runs", { run_id, visit: visit.number, status: "failed", limit: 1 })).runs;
  const inner = child && failedVisit(await call("get_run", { run_id: child.run_id }));
  return child && inner ? innermostFailure(child.run_id, inner) : visit.step_id;
}

/** A failed run resumes on the saved plan, so it asks first if there are unsaved edits. */
export function Resume({ run: { workflow, run_id, status } }: Props) {
  const button = { operation: "resume_run", args: { run_id }, variant: "primary", icon: StepForward } as const;
  const hasDraft = useHasDraft();
  const unsaved = [
    useUnsavedSteps(workflow).length,
    useUnsavedSections(workflow).length,
    hasDraft(...planDraft(workflow)),
  ];
  if (!unsaved.some(Boolean) || status !== "failed") return <ActionButton {...button}>Resume</ActionButton>;
  return (
    <Confirm {...button} label="Resume" title="Resume without your edits?" submitLabel="Resume">
      <UnsavedNotice workflow={workflow} />
      <UnsavedSettings workflow={workflow} />
    </Confirm>
  );
}
