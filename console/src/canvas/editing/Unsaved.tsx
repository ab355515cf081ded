import { Link } from "wouter";
import { useRead } from "../../api/queries";
import { useHasDraft } from "../../lib/drafts";
import { stepLink } from "../../lib/links";
import { Notice } from "../../ui/Notice";

/** The name of the draft of the plan's own settings. */
export const planDraft = (workflow: string) => [workflow, "plan"];

/** The steps whose fields or script have been edited in this browser, and not saved. */
export function useUnsavedSteps(workflow: string) {
  const hasDraft = useHasDraft();
  const enabled = hasDraft(workflow, "script") || hasDraft(workflow, "step");
  const steps = useRead("get_canvas", { workflow }, { enabled, refetchInterval: false }).data?.steps ?? [];
  return steps.flatMap(({ id, title }) => {
    const script = hasDraft(workflow, "script", id);
    return script || hasDraft(workflow, "step", id) ? [{ id, title, script }] : [];
  });
}

/** Warns that a run will not use unsaved edits, with a link to each. */
export function UnsavedNotice({ workflow, onFollow }: { workflow: string; onFollow?: () => void }) {
  const steps = useUnsavedSteps(workflow);
  const hasPlanDraft = useHasDraft()(...planDraft(workflow));
  if (steps.length === 0 && !hasPlanDraft) return null;
  return (
    <Notice tone="warn">
      <p>
        You have unsaved edits to{" "}
        {steps.map(({ id, title, script }, index) => (
          <span key={id}>
            {index > 0 && ", "}
            <Link href={stepLink(workflow, id, { editor: script })} onClick={onFollow}>
              {title}
            </Link>
          </span>
        ))}
        {hasPlanDraft && `${steps.length ? ", and to " : ""}the plan's settings`}. A run uses only what is saved.
      </p>
    </Notice>
  );
}
