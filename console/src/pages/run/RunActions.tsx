import { Ban, FlaskConical, GitFork } from "lucide-react";
import type { Schemas } from "../../api/client";
import { useDraft } from "../../lib/drafts";
import { isActive, isFinished } from "../../lib/status";
import { ActionDialog, Confirm, DialogButton } from "../../ui/ActionDialog";
import { Field } from "../../ui/Field";
import { showSuccess } from "../../ui/Toasts";
import { DismissFailure } from "../runs/DismissFailure";
import { ForkDialog } from "./ForkDialog";
import { FixStep, Resume } from "./ResumeActions";

/** The buttons for what can be done with a run in its present status. */
export function RunActions({ run }: { run: Schemas["Run"] }) {
  const { run_id, status } = run;
  return (
    <>
      {!isFinished(status) && (
        <Confirm
          label="Cancel"
          icon={Ban}
          variant="danger"
          title="Cancel this run?"
          submitLabel="Cancel the run"
          operation="cancel_run"
          args={{ run_id }}
        >
          <p>Every process that it started is stopped. It cannot be resumed afterwards, though it can be forked.</p>
        </Confirm>
      )}
      {run.needs_attention && <DismissFailure runId={run_id} />}
      {(status === "completed" || status === "failed") && (
        <DialogButton label="Save as a test" icon={FlaskConical} operation="record_case">
          {(close) => <SaveAsTestDialog run={run} onClose={close} />}
        </DialogButton>
      )}
      {!isActive(status) && (
        <DialogButton label="Fork" icon={GitFork} operation="fork_run">
          {(close) => <ForkDialog run={run} onClose={close} />}
        </DialogButton>
      )}
      {status === "failed" && <FixStep run={run} />}
      {(status === "failed" || status === "interrupted") && <Resume run={run} />}
    </>
  );
}

function SaveAsTestDialog({ run: { workflow, run_id }, onClose }: { run: Schemas["Run"]; onClose: () => void }) {
  const [name = "", setName] = useDraft<string>(workflow, "new test", run_id);
  return (
    <ActionDialog
      title="Save this run as a test"
      submitLabel="Save it"
      operation="record_case"
      args={{ workflow, run_id, name: name.trim() || null }}
      onDone={({ name }) => {
        setName(undefined);
        showSuccess(`Saved as tests/${name}.`);
      }}
      onClose={onClose}
    >
      <p>
        Its inputs, replies and answers are saved in the workflow's folder, with secrets taken out.{" "}
        <code>turnout test</code> replays them offline.
      </p>
      <Field label="Name">
        <input placeholder={run_id} value={name} onChange={({ target }) => setName(target.value)} />
      </Field>
    </ActionDialog>
  );
}
