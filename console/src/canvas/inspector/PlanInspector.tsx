import { ArrowUpToLine, FileCode, FlaskConical, Plus } from "lucide-react";
import { useCan } from "../../api/permissions";
import { useRead } from "../../api/queries";
import { Button } from "../../ui/Button";
import { QueryResult } from "../../ui/QueryResult";
import { DeleteStep } from "../editing/DeleteStep";
import { before, inNewBranch, onLine, type Place, sharedBy } from "../editing/newSteps";
import { StepForm } from "../editing/StepForm";
import { doesWork } from "../editing/stepFields";
import { Panel, type PanelProps, RelatedSteps } from "./Panel";

interface Props extends PanelProps {
  workflow: string;
  onAdd: (place: Place) => void;
  onOpenEditor: () => void;
}

export function PlanInspector(props: Props) {
  const { workflow, plan, stepId, onAdd, onOpenEditor } = props;
  const details = useRead("get_step", { workflow, step_id: stepId });
  const [{ type }, mayEdit] = [plan.card(stepId), useCan("apply_edits")];
  return (
    <Panel {...props} actions={mayEdit && <Actions {...props} />}>
      <QueryResult query={details}>
        {(details) => (
          <StepForm {...{ workflow, plan, stepId, details }}>
            {type === "regular" && (
              <Button icon={FileCode} onClick={onOpenEditor}>
                {mayEdit ? "Edit and try the script" : "Read the script"}
              </Button>
            )}
            {mayEdit && type !== "regular" && doesWork(type) && (
              <Button icon={FlaskConical} onClick={onOpenEditor}>
                Edit and try this step
              </Button>
            )}
            <RelatedSteps {...props} />
            {mayEdit && type === "parallel" && (
              <Button icon={Plus} onClick={() => onAdd(inNewBranch(plan, stepId))}>
                Add a branch
              </Button>
            )}
            {mayEdit && type === "orchestrator" && (
              <Button icon={Plus} onClick={() => onAdd(sharedBy(plan, stepId))}>
                Add a sub-agent that steps can share
              </Button>
            )}
          </StepForm>
        )}
      </QueryResult>
    </Panel>
  );
}

function Actions({ workflow, plan, stepId, onSelect, onAdd }: Props) {
  const [node, line] = [plan.nodeOf(stepId), plan.onlyEdgeFrom(stepId)];
  const isFirst = node?.id === stepId && plan.inFileOrder(stepId)[0] === stepId;
  return (
    <>
      {isFirst && (
        <Button
          variant="quiet"
          icon={ArrowUpToLine}
          aria-label="Add a step before this one"
          onClick={() => onAdd(before(plan, node))}
        />
      )}
      {line && (
        <Button
          variant="quiet"
          icon={Plus}
          aria-label="Add a step after this one"
          onClick={() => onAdd(onLine(plan, line))}
        />
      )}
      <DeleteStep {...{ workflow, plan, stepId, onSelect }} />
    </>
  );
}
