import "./StepEditor.css";
import { ArrowLeft } from "lucide-react";
import type { ApiError } from "../../api/client";
import { useCan } from "../../api/permissions";
import { useRead } from "../../api/queries";
import { useHasDraft } from "../../lib/drafts";
import { Button } from "../../ui/Button";
import { ErrorNotice } from "../../ui/Notice";
import { QueryResult } from "../../ui/QueryResult";
import { StepForm } from "../editing/StepForm";
import type { Details } from "../editing/stepFields";
import type { Plan } from "../plan";
import { ScriptPane } from "./ScriptPane";
import { Trial } from "./Trial";
import { useScript } from "./useScript";

const STARTER = `# This runs in the step's output folder, so write its files by their plain names.
# The paths of the files that the step reads are in sys.argv[1:].
`;

interface Props {
  workflow: string;
  plan: Plan;
  stepId: string;
  /** The run whose inputs to try it on first. */
  runId: string | null;
}

/** A step's script, or an agent's form, with the output of trying it alongside. */
export function StepEditor({
  loadError,
  onClose,
  ...props
}: Props & { loadError: ApiError | null; onClose: () => void }) {
  const { workflow, plan, stepId } = props;
  const details = useRead("get_step", { workflow, step_id: stepId });
  return (
    <div className="step-editor">
      <header className="row wrap">
        <Button variant="quiet" icon={ArrowLeft} onClick={onClose}>
          Back to the plan
        </Button>
        <h2 className="truncate">{plan.card(stepId).title}</h2>
        {details.data && <FileNames details={details.data} />}
        <ErrorNotice error={loadError} />
      </header>
      <QueryResult query={details}>{(details) => <Panes {...props} details={details} />}</QueryResult>
    </div>
  );
}

/** The files that the step reads, in the order of a script's arguments, and those that it must write. */
function FileNames({ details: { definition } }: { details: Details }) {
  const lists = Object.entries({ Reads: definition.context_dependencies, Writes: definition.context_output });
  const shown = lists.map(([verb, names]) => [verb, [names ?? []].flat().join(", ")]).filter(([, names]) => names);
  return <span className="muted small push">{shown.map((words) => words.join(" ")).join(" · ")}</span>;
}

function Panes({ workflow, plan, stepId, runId, details }: Props & { details: Details }) {
  const { type, title } = plan.card(stepId);
  const script = useScript({ workflow, stepId, title, draftName: [workflow, "script", stepId], starter: STARTER });
  const hasUnsavedFields = useHasDraft()(workflow, "step", stepId);
  const saveFirst = script.unsaved.length ? script.save : undefined;
  return (
    <div className="step-editor-panes">
      {type === "regular" ? <ScriptPane script={script} /> : <StepForm {...{ workflow, plan, stepId, details }} />}
      {useCan("execute_step") && <Trial {...{ workflow, stepId, runId, saveFirst, hasUnsavedFields }} />}
    </div>
  );
}
