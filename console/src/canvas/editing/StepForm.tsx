import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { call } from "../../api/client";
import { useCan } from "../../api/permissions";
import type { FormField, Values } from "../../forms/fields";
import { explain, unplaced } from "../../forms/problems";
import { SchemaFields } from "../../forms/SchemaFields";
import { isSame, toArguments } from "../../forms/values";
import { useDraft } from "../../lib/drafts";
import { Button } from "../../ui/Button";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Loading } from "../../ui/QueryResult";
import { FindingText } from "../findings/FindingText";
import type { Plan } from "../plan";
import { saveStep } from "./saveStep";
import { type Details, savedValues, targetOptions, useStepFields, withoutRemovedChoices } from "./stepFields";

interface Props {
  workflow: string;
  plan: Plan;
  stepId: string;
  details: Details;
  /** Shown above the fields. */
  children?: ReactNode;
}

/** Every field and setting of a step. Saving sends those that changed, as one change. */
export function StepForm({ workflow, plan, stepId, details, children }: Props) {
  const [{ type, title }, node] = [plan.card(stepId), plan.nodeOf(stepId)];
  const draft = useStepDraft(workflow, stepId, savedValues(details));
  const { values, changes } = draft;
  const sections = useStepFields({ type, values, details, targets: targetOptions(plan, plan.siblingsOf(stepId)) });
  const readOnly = !useCan("apply_edits");
  // A sub-agent has no place in the flow, and only a step outside the flow can be shared.
  const hidden = node?.id === stepId ? ["shared_with"] : ["next_step_id", "on_failure_step_id"];
  const [main, more, settings] = (["main", "more", "settings"] as const).map((name) =>
    (sections.data?.[name] ?? []).filter(({ key }) => !hidden.includes(key)),
  ) as [FormField[], FormField[], FormField[]];
  const all = [...main, ...more, ...settings];

  const save = useMutation({
    onSuccess: draft.discard,
    mutationFn: () => {
      const edits = [
        {
          operation: `update_${type}_step`,
          arguments: { existing_step_id: stepId, ...toArguments([...main, ...more], changes) },
        },
        { operation: "update_step_config", arguments: { step_id: stepId, ...toArguments(settings, changes) } },
      ];
      const isAsShown = (current: Details) =>
        Object.keys(changes).every((key) => isSame(savedValues(current)[key], savedValues(details)[key]));
      const reason = draft.reason.trim() || `Edit "${title}" in the console`;
      const read = () => call("get_step", { workflow, step_id: stepId });
      return saveStep({ workflow, edits, reason, read, isAsShown });
    },
  });
  if (!sections.data) return sections.error ? <ErrorNotice error={sections.error} /> : <Loading />;

  const problem = explain(save.error, all, values, "This step");
  const conflicts = all.filter(({ key }) => draft.conflicts.includes(key)).map(({ label }) => label);
  function onChange(key: string, value: unknown) {
    draft.setValue(key, value);
    save.reset();
  }
  function discard() {
    draft.discard();
    save.reset();
  }
  const inputs = (fields: FormField[]) => (
    <fieldset className="stack" disabled={readOnly}>
      <SchemaFields {...{ fields, values, onChange, problem }} />
    </fieldset>
  );
  return (
    <form
      className="step-form"
      onSubmit={(event) => {
        event.preventDefault();
        save.mutate();
      }}
    >
      <div className="inspector-body stack" inert={save.isPending}>
        {plan.findingsOn(stepId, ...(node?.id === stepId ? node.sub_agents : [])).map((finding) => (
          <FindingText key={finding.message} {...{ plan, finding }} within={stepId} />
        ))}
        {children}
        {inputs(main)}
        <details>
          <summary>More settings</summary>
          {inputs(more)}
        </details>
        {settings.length > 0 && (
          <details>
            <summary>Model, tools and access</summary>
            {inputs(settings)}
          </details>
        )}
      </div>
      <footer className="stack">
        {conflicts.length > 0 && !save.isPending && (
          <Notice tone="warn">Changed elsewhere since you began: {conflicts.join(", ")}. Saving replaces that.</Notice>
        )}
        <ErrorNotice error={unplaced(problem)} />
        {save.data && <Notice tone="good">Saved.</Notice>}
        {draft.exists && (
          <div className="row inspector-save">
            <input
              aria-label="Reason"
              placeholder="Why? (for the changelog)"
              value={draft.reason}
              onChange={(event) => draft.setReason(event.target.value)}
            />
            <Button onClick={discard}>Discard</Button>
            <Button type="submit" variant="primary" busy={save.isPending}>
              Save
            </Button>
          </div>
        )}
      </footer>
    </form>
  );
}

interface StepDraft {
  typed: Values;
  /** The saved value of each field when it was first edited. */
  before: Values;
}

/** A step's unsaved edits, laid over its saved values. */
function useStepDraft(workflow: string, stepId: string, saved: Values) {
  const [draft, setDraft] = useDraft<StepDraft>(workflow, "step", stepId);
  const [reason = "", setReason] = useDraft<string>(workflow, "reason", stepId);
  const values = withoutRemovedChoices({ ...saved, ...draft?.typed });
  const changes = Object.fromEntries(Object.entries(values).filter(([key, value]) => !isSame(value, saved[key])));

  function setValue(key: string, value: unknown) {
    const [typed, before] = [
      { ...draft?.typed, [key]: value },
      { [key]: saved[key] ?? null, ...draft?.before },
    ];
    if (isSame(value, saved[key])) {
      delete typed[key];
      delete before[key];
    }
    setDraft(Object.keys(typed).length ? { typed, before } : undefined);
  }

  function discard() {
    setDraft(undefined);
    setReason(undefined);
  }

  const conflicts = Object.keys(draft?.before ?? {}).filter((key) => !isSame(draft?.before[key], saved[key]));
  return { exists: Boolean(draft), values, changes, conflicts, reason, setReason, setValue, discard };
}
