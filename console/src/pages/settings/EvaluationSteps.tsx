import { Code, Settings2 } from "lucide-react";
import { useState } from "react";
import { Checkboxes, isEmpty } from "../../forms/controls";
import type { ControlProps, Overrides, Values } from "../../forms/fields";
import { linesOf } from "../../forms/values";
import { useOutline } from "../../lib/labels";
import { DialogButton } from "../../ui/ActionDialog";
import { Button } from "../../ui/Button";
import { Facts } from "../../ui/Card";
import { EntryList, entriesOf } from "./EntryList";
import { EvaluatorScript } from "./EvaluatorScript";
import { EvaluatorSettings } from "./EvaluatorSettings";
import { inList } from "./entryStorage";
import type { SectionProps } from "./sections";

export function EvaluationSteps({ workflow, files, drafts }: SectionProps) {
  const [scriptOf, setScriptOf] = useState<unknown>();
  const isOpen = entriesOf(files.evaluation_plan.steps).some(({ id }) => id === scriptOf);
  const router = useOutline(workflow).data?.steps.find(({ type }) => type === "routing");
  const names = router?.routes.map(({ route_id }) => route_id) ?? [];
  const overrides = (step: Values | undefined): Overrides => ({
    description: {
      label: "What to score",
      hint: "An agent follows this, unless the step has a script.",
      multiline: true,
    },
    applies_to_routes: {
      label: "Only after these routes",
      hint: "With none ticked, it scores every run.",
      hidden: !router && isEmpty(step?.applies_to_routes),
      control: router && ((props) => <RouteGates {...props} routerId={router.id} names={names} />),
    },
  });
  return (
    <>
      <EntryList
        workflow={workflow}
        drafts={drafts}
        title="Evaluation steps"
        noun="evaluation step"
        intro="Each of these scores every run that completes."
        entries={files.evaluation_plan.steps}
        storage={inList("update_evaluation_plan", { entries: "steps", deleted: "deleted_step_ids", nameKey: "id" })}
        overrides={overrides}
        actions={({ id }) => (
          <>
            {" "}
            <Button
              variant="quiet"
              icon={Code}
              aria-expanded={id === scriptOf}
              onClick={() => setScriptOf(id === scriptOf ? undefined : id)}
            >
              Script
            </Button>
            <DialogButton label="Settings" icon={Settings2} variant="quiet" operation="update_step_config">
              {(close) => <EvaluatorSettings {...{ workflow, files, drafts }} stepId={String(id)} onClose={close} />}
            </DialogButton>
          </>
        )}
        describe={({ id, title, description, applies_to_routes }) => (
          <Facts
            facts={[
              ["Title", String(title ?? "")],
              ["Scores", Boolean(description) && <p className="settings-text">{String(description)}</p>],
              ["Scored by", files.scripts[String(id)]?.includes("main.py") ? "Its script" : "An agent"],
              ["Routes", routesOf(entriesOf(applies_to_routes)).join(", ")],
            ]}
          />
        )}
      />
      {isOpen && <EvaluatorScript key={String(scriptOf)} stepId={String(scriptOf)} {...{ workflow, drafts }} />}
    </>
  );
}

const routesOf = (gates: Values[]) => gates.flatMap(({ route_ids }) => linesOf(route_ids));

/** A plan has one routing step, so its routes are all that there is to choose from. */
function RouteGates({ value, onChange, routerId, names }: ControlProps & { routerId: string; names: string[] }) {
  const gates = (ids: string[]) => (ids.length ? [{ routing_step_id: routerId, route_ids: ids }] : null);
  return (
    <Checkboxes names={names} value={routesOf(entriesOf(value))} onChange={(ids) => onChange(gates(linesOf(ids)))} />
  );
}
