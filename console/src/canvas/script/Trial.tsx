import { useQuery } from "@tanstack/react-query";
import { FlaskConical, Square } from "lucide-react";
import { useState } from "react";
import { read, useAction, useRead } from "../../api/queries";
import { isActive, isFinished } from "../../lib/status";
import { ActionButton } from "../../ui/ActionButton";
import { Button } from "../../ui/Button";
import { Field } from "../../ui/Field";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { QueryResult } from "../../ui/QueryResult";
import { useRunRefusal } from "../findings/LinkedFindings";
import { TrialOutput } from "./TrialOutput";

const OFFERED_RUNS = 20;
const POLL_MS = 500;

interface Props {
  workflow: string;
  stepId: string;
  runId: string | null;
  /** Saves the script, if it has unsaved edits. */
  saveFirst?: () => Promise<unknown>;
  hasUnsavedFields: boolean;
}

/** Runs one step on the inputs of an earlier run, and shows what it prints and writes. */
export function Trial({ workflow, stepId, runId, saveFirst, hasUnsavedFields }: Props) {
  const runs = useRead("list_runs", { workflow, limit: OFFERED_RUNS }).data?.runs.filter(({ pruned }) => !pruned) ?? [];
  const [source, setSource] = useState(runId ?? "");
  const trial = useAction("execute_step");
  const reword = useRunRefusal(workflow);
  const trialId = trial.data?.run_id ?? "";
  const log = useQuery({
    ...read("get_logs", { run_id: trialId }, { enabled: Boolean(trialId) }),
    refetchInterval: ({ state }) => isActive(state.data?.status) && POLL_MS,
  });
  const isRunning = Boolean(trialId) && !log.error && (!log.data || isActive(log.data.status));

  function start() {
    const execute = () => trial.mutate({ workflow, step_id: stepId, run_id: source || null });
    // The editor shows why a save was refused.
    if (saveFirst) saveFirst().then(execute, trial.reset);
    else execute();
  }

  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it has to take the focus to be scrolled by keyboard
    <section className="trial stack" aria-label="Trial" tabIndex={0}>
      <Field label="Inputs from" hint="Only this step runs. What it sends, pays or changes is real.">
        <select value={source} onChange={({ target }) => setSource(target.value)}>
          <option value="">{runs.length ? "The latest run" : "No earlier run"}</option>
          {runId && !runs.some(({ run_id }) => run_id === runId) && <option>{runId}</option>}
          {runs.map(({ run_id, status }) => (
            <option key={run_id} value={run_id}>
              {run_id} ({status})
            </option>
          ))}
        </select>
      </Field>
      {hasUnsavedFields && <Notice tone="warn">Save or discard the edits to this step's fields first.</Notice>}
      <div className="row">
        <Button
          variant="primary"
          icon={FlaskConical}
          busy={trial.isPending || isRunning}
          disabled={hasUnsavedFields}
          onClick={({ detail: clicks }) => clicks < 2 && start()}
        >
          {saveFirst ? "Save and try this step" : "Try this step"}
        </Button>
        {log.data && !isFinished(log.data.status) && (
          <ActionButton operation="cancel_run" args={{ run_id: trialId }} icon={Square}>
            Stop
          </ActionButton>
        )}
      </div>
      <ErrorNotice error={reword(trial.error)} />
      {trialId && <QueryResult query={log}>{(log) => <TrialOutput log={log} stepId={stepId} />}</QueryResult>}
    </section>
  );
}
