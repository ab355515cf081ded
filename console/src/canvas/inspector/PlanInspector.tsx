import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { call } from "../../api/client";
import { useCan } from "../../api/permissions";
import { queryClient, useRead } from "../../api/queries";
import { Button } from "../../ui/Button";
import { Notice } from "../../ui/Notice";
import { QueryResult } from "../../ui/QueryResult";
import { FindingText } from "../Toolbar";
import { AddStep } from "./Actions";
import { Control, type Route } from "./Controls";
import { DeleteStep } from "./DeleteStep";
import type { Drafts } from "./drafts";
import { type Details, fieldsOf, type StepField, textOf, valueIn } from "./fields";
import { Panel, type PanelProps, RelatedSteps, Script } from "./Panel";

interface Props extends PanelProps {
  workflow: string;
  drafts: Drafts;
}

export function PlanInspector(props: Props) {
  const { workflow, plan, stepId, onSelect } = props;
  const details = useRead("get_step", { workflow, step_id: stepId });
  const nextEdge = plan.onlyEdgeFrom(stepId);
  const actions = useCan("apply_edits") && (
    <>
      {nextEdge && <AddStep {...{ workflow, plan, onSelect }} on={nextEdge} />}
      <DeleteStep {...{ workflow, plan, stepId, onSelect }} />
    </>
  );
  return (
    <Panel {...props} actions={actions}>
      <QueryResult query={details}>{(details) => <StepForm {...props} details={details} />}</QueryResult>
    </Panel>
  );
}

function StepForm(props: Props & { details: Details }) {
  const { plan, stepId, drafts, details } = props;
  const [reason, setReason] = useState("");
  const readOnly = !useCan("apply_edits");
  const node = plan.nodeOf(stepId);
  const fields = fieldsOf(plan.card(stepId), node?.id === stepId);
  const draft = drafts.of(stepId);
  const shown = (field: StepField) => draft[field.key]?.text ?? textOf(field, details);
  const changed = fields.filter((field) => shown(field) !== textOf(field, details));
  const conflicts = changed.filter((field) => draft[field.key]?.before !== textOf(field, details));
  const routes: Route[] = fields.flatMap((field) => (field.kind === "routes" ? JSON.parse(shown(field)) : []));
  const save = useSave(props, () => {
    drafts.set(stepId, {});
    setReason("");
  });

  function control(field: StepField) {
    function onChange(text: string) {
      const { [field.key]: earlier, ...rest } = draft;
      const saved = textOf(field, details);
      drafts.set(stepId, text === saved ? rest : { ...rest, [field.key]: { before: earlier?.before ?? saved, text } });
      save.reset();
    }
    return <Control key={field.key} {...{ plan, stepId, field, routes, readOnly, onChange }} text={shown(field)} />;
  }

  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        save.mutate({ reason, changes: changed.map((field) => [field, shown(field)]) });
      }}
    >
      <div className="inspector-body stack" inert={save.isPending}>
        {plan.findingsOn(stepId, ...(node?.id === stepId ? node.sub_agents : [])).map((finding) => (
          <FindingText key={finding.message} finding={finding} />
        ))}
        {fields.filter((field) => !field.advanced).map(control)}
        <RelatedSteps {...props} />
        <details>
          <summary>More settings</summary>
          <div className="stack">{fields.filter((field) => field.advanced).map(control)}</div>
        </details>
        <Script code={details.script} />
      </div>
      <footer className="stack">
        {conflicts.length > 0 && !save.isPending && (
          <Notice tone="warn">
            Changed elsewhere since you began: {conflicts.map((field) => field.label).join(", ")}. Saving replaces that.
          </Notice>
        )}
        {save.error && <Notice tone="bad">{save.error.message.replace(/^edits\[\d+\]: /, "")}</Notice>}
        {save.data && <Notice tone="good">{["Saved.", ...save.data.notes].join(" ")}</Notice>}
        {changed.length > 0 && (
          <div className="row inspector-save">
            <input
              aria-label="Reason"
              placeholder="Why? (for the changelog)"
              value={reason}
              onChange={(event) => setReason(event.target.value)}
            />
            <Button
              onClick={() => {
                drafts.set(stepId, {});
                save.reset();
              }}
            >
              Discard
            </Button>
            <Button type="submit" variant="primary" busy={save.isPending}>
              Save
            </Button>
          </div>
        )}
      </footer>
    </form>
  );
}

/** Sends only the fields that changed, as one change. It stays pending until the page shows the result. */
function useSave({ workflow, plan, stepId, details }: Props & { details: Details }, onSuccess: () => void) {
  return useMutation({
    onSuccess,
    mutationFn: async ({ reason, changes }: { reason: string; changes: [StepField, string][] }) => {
      const edit = (operation: string, subject: object, setting?: true) => {
        const own = changes.filter(([field]) => field.setting === setting);
        const values = Object.fromEntries(
          own.map(([field, text]) => [field.argument ?? field.key, valueIn(field, text)]),
        );
        return own.length > 0 ? [{ operation, arguments: { ...subject, ...values } }] : [];
      };
      const edits = [
        ...edit(`update_${plan.card(stepId).type}_step`, { existing_step_id: stepId }),
        ...edit("update_step_config", { step_id: stepId }, true),
      ];
      const why = reason.trim() || `Edit "${stepId}" in the console`;
      try {
        return await call("apply_edits", { workflow, edits, reason: why, expected_revision: details.revision });
      } finally {
        await queryClient.invalidateQueries();
      }
    },
  });
}
