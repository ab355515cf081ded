import { Plus, Settings2, Undo2, Workflow } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { ApiError } from "../../api/client";
import { useCan } from "../../api/permissions";
import { useParams } from "../../lib/params";
import { Button } from "../../ui/Button";
import { Empty } from "../../ui/Empty";
import { ErrorNotice } from "../../ui/Notice";
import { Canvas, type PlanView } from "../Canvas";
import { PlanInspector } from "../inspector/PlanInspector";
import type { Box, Edge } from "../plan";
import { StepEditor } from "../script/StepEditor";
import { AddStepDialog } from "./AddStepDialog";
import { FixBar } from "./FixBar";
import { LineControls } from "./LineControls";
import { IN_EMPTY_PLAN, onLine, type Place } from "./newSteps";
import { PlanSettingsDialog } from "./PlanSettingsDialog";
import { ReconnectDialog } from "./ReconnectDialog";
import { doesWork } from "./stepFields";
import { UndoDialog } from "./UndoDialog";

type OpenDialog =
  { name: "add"; place: Place } | { name: "reconnect"; line: Edge; droppedOn?: string } | { name: "undo" | "settings" };

interface Props extends PlanView {
  workflow: string;
  /** Why the workflow does not load now. The plan is then the last one that did. */
  loadError: ApiError | null;
}

/** The canvas with everything that edits the plan, or the editor of one step in its place. */
export function PlanEditor({ workflow, loadError, ...view }: Props) {
  const { plan, selected, onSelect } = view;
  const [params, update] = useParams();
  const [dialog, setDialog] = useState<OpenDialog>();
  const mayEdit = useCan("apply_edits") && !loadError;
  const runId = params.get("run");
  const onAdd = (place: Place) => setDialog({ name: "add", place });
  const shared = { workflow, plan, onClose: () => setDialog(undefined) };

  function onAdded(step: string) {
    setDialog(undefined);
    onSelect(step);
  }

  const undo = mayEdit && (
    <Button icon={Undo2} onClick={() => setDialog({ name: "undo" })}>
      Undo
    </Button>
  );
  const tools = mayEdit && (
    <>
      {undo}
      <Button icon={Settings2} aria-label="Plan settings" onClick={() => setDialog({ name: "settings" })} />
    </>
  );
  const lineControls = (area: Box | undefined) =>
    mayEdit && (
      <LineControls
        {...{ plan, area }}
        onAdd={(line) => onAdd(onLine(plan, line))}
        onReconnect={(line, droppedOn) => setDialog({ name: "reconnect", line, droppedOn })}
      />
    );

  function content(): ReactNode {
    if (plan.steps.length === 0) {
      return <EmptyPlan {...{ loadError, undo }} onAdd={mayEdit ? () => onAdd(IN_EMPTY_PLAN) : undefined} />;
    }
    if (selected && params.has("editor") && doesWork(plan.card(selected).type)) {
      const onClose = () => update({ editor: null });
      return <StepEditor key={selected} {...{ workflow, plan, runId, loadError, onClose }} stepId={selected} />;
    }
    return (
      <Canvas {...view} {...{ loadError, tools, lineControls }}>
        {selected && (
          <PlanInspector
            key={selected}
            {...{ workflow, plan, onSelect, onAdd }}
            stepId={selected}
            onOpenEditor={() => update({ editor: "open" })}
          />
        )}
      </Canvas>
    );
  }

  return (
    <div className="plan-page">
      {dialog?.name === "add" && <AddStepDialog {...shared} place={dialog.place} onAdded={onAdded} />}
      {dialog?.name === "reconnect" && <ReconnectDialog {...shared} line={dialog.line} droppedOn={dialog.droppedOn} />}
      {dialog?.name === "undo" && <UndoDialog {...shared} />}
      {dialog?.name === "settings" && <PlanSettingsDialog {...shared} />}
      {runId && <FixBar workflow={workflow} runId={runId} />}
      {content()}
    </div>
  );
}

function EmptyPlan({ loadError, undo, onAdd }: { loadError: ApiError | null; undo: ReactNode; onAdd?: () => void }) {
  return (
    <Empty icon={Workflow} title={loadError ? "This workflow does not load" : "This plan has no steps yet"}>
      <ErrorNotice error={loadError} />
      {onAdd && (
        <div className="stack">
          Describe what you want to the builder, or start by hand.
          <div className="row empty-actions">
            <Button icon={Plus} variant="primary" onClick={onAdd}>
              Add a step
            </Button>
            {undo}
          </div>
        </div>
      )}
    </Empty>
  );
}
