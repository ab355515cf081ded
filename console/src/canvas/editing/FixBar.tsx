import { StepForward } from "lucide-react";
import { Link, useLocation } from "wouter";
import { useRead } from "../../api/queries";
import { runLink } from "../../lib/links";
import { ActionButton } from "../../ui/ActionButton";
import { useUnsavedSteps } from "./Unsaved";

/** Shown above the plan to someone who came from a failed run, with the way back to it. */
export function FixBar({ workflow, runId }: { workflow: string; runId: string }) {
  const [, navigate] = useLocation();
  const run = useRead("get_run", { run_id: runId }).data;
  const unsaved = useUnsavedSteps(workflow).map(({ title }) => title);
  if (run?.status !== "failed") return null;
  return (
    <section className="fix-bar row wrap" aria-label="The failed run">
      <p>
        <Link href={runLink(runId)}>Run {runId}</Link> failed. <span className="muted">{run.error_gist}</span>
      </p>
      {unsaved.length > 0 && <span className="muted">First save or discard your edits to {unsaved.join(", ")}.</span>}
      <ActionButton
        operation="resume_run"
        args={{ run_id: runId }}
        icon={StepForward}
        disabled={unsaved.length > 0}
        onDone={() => navigate(runLink(runId))}
      >
        Resume the run
      </ActionButton>
    </section>
  );
}
