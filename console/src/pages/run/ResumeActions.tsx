import { StepForward, Wrench } from "lucide-react";
import { useLocation } from "wouter";
import type { Schemas } from "../../api/client";
import { useCan } from "../../api/permissions";
import { planDraft, UnsavedNotice, useUnsavedSteps } from "../../canvas/editing/Unsaved";
import { useHasDraft } from "../../lib/drafts";
import { stepLink } from "../../lib/links";
import { ActionButton } from "../../ui/ActionButton";
import { Confirm } from "../../ui/ActionDialog";
import { Button } from "../../ui/Button";
import { useUnsavedSections } from "../settings/sections";
import { UnsavedSettings } from "../settings/UnsavedSettings";

type Props = { run: Schemas["Run"] };

/** Opens the step at which a run failed. The plan then offers to try it on this run's inputs, and to resume. */
export function FixStep({ run: { workflow, run_id, steps } }: Props) {
  const [, navigate] = useLocation();
  const visit = steps.findLast(({ status, parent_step_id }) => status === "failed" && !parent_step_id);
  if (!useCan("apply_edits") || !visit) return null;
  return (
    <Button icon={Wrench} onClick={() => navigate(stepLink(workflow, visit.step_id, { editor: true, run: run_id }))}>
      Fix this step
    </Button>
  );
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
