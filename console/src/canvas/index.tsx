import { useCallback, useMemo } from "react";
import { useSearchParams } from "wouter";
import type { ApiError, Schemas } from "../api/client";
import { useRead } from "../api/queries";
import { QueryResult } from "../ui/QueryResult";
import { Canvas } from "./Canvas";
import { PlanEditor } from "./editing/PlanEditor";
import { RunInspector } from "./inspector/RunInspector";
import { Plan } from "./plan";
import { progressOf } from "./progress";

/** The editable canvas of a workflow's plan. It fills its parent. */
export function PlanPage({ workflow }: { workflow: string }) {
  const query = useRead("get_canvas", { workflow });
  return (
    <QueryResult query={query}>
      {(canvas) => <Editable workflow={workflow} canvas={canvas} error={query.error} />}
    </QueryResult>
  );
}

/** The read-only canvas of a run. It fills its parent, which keeps `run` up to date. */
export function RunCanvas({ run }: { run: Schemas["Run"] }) {
  const query = useRead("get_canvas", { run_id: run.run_id }, { refetchInterval: false });
  return <QueryResult query={query}>{(canvas) => <Live run={run} canvas={canvas} />}</QueryResult>;
}

function Editable({
  workflow,
  canvas,
  error,
}: {
  workflow: string;
  canvas: Schemas["Canvas"];
  error: ApiError | null;
}) {
  // `App` already reports a server that does not answer.
  const loadError = error?.code === "unreachable" ? null : error;
  return <PlanEditor {...usePlanView(canvas)} {...{ workflow, loadError }} />;
}

function Live({ run, canvas }: { run: Schemas["Run"]; canvas: Schemas["Canvas"] }) {
  const view = usePlanView(canvas);
  const { plan, selected, onSelect } = view;
  const progress = useMemo(() => progressOf(plan, run), [plan, run]);
  return (
    <Canvas {...view} progress={progress}>
      {selected && <RunInspector key={selected} {...{ run, plan, progress, onSelect }} stepId={selected} />}
    </Canvas>
  );
}

/** The open step is in the address, so that it can be linked to. */
function usePlanView(canvas: Schemas["Canvas"]) {
  const plan = useMemo(() => new Plan(canvas), [canvas]);
  const stepId = useSearchParams()[0].get("step");
  const onSelect = useCallback((stepId: string | undefined) => {
    const address = new URL(location.href);
    if (stepId) address.searchParams.set("step", stepId);
    else address.searchParams.delete("step");
    address.searchParams.delete("editor");
    history.replaceState(history.state, "", address);
  }, []);
  return { plan, onSelect, selected: plan.has(stepId) ? stepId : undefined };
}
