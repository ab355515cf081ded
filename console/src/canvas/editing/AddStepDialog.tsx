import "./editing.css";
import { useMutation } from "@tanstack/react-query";
import { call } from "../../api/client";
import { refreshAll } from "../../api/queries";
import type { Option, Values } from "../../forms/fields";
import { explain, type Problem, unplaced } from "../../forms/problems";
import { SchemaFields } from "../../forms/SchemaFields";
import { toArguments } from "../../forms/values";
import { useDraft } from "../../lib/drafts";
import { Dialog } from "../../ui/Dialog";
import { QueryResult } from "../../ui/QueryResult";
import type { Plan } from "../plan";
import { keepFallThrough, redirect } from "./links";
import { additions, hasInnerSteps, KINDS, type Kind, NEW_SCRIPT, type NewStep, type Place } from "./newSteps";
import { doesWork, targetOptions, useStepFields, withoutRemovedChoices } from "./stepFields";

interface Props {
  workflow: string;
  plan: Plan;
  place: Place;
  onAdded: (stepId: string) => void;
  onClose: () => void;
}

const INNER_KINDS = KINDS.filter(({ type }) => type !== "routing" && !hasInnerSteps(type));

/** Asks for a new step's kind and main fields. What was typed is still there if it is closed and opened again. */
export function AddStepDialog({ workflow, plan, place, onAdded, onClose }: Props) {
  const around = place.newBranchOf ?? place.siblings[0]?.id ?? "";
  const hasItem = plan.containersOf(around).some((id) => plan.card(id).type === "for_each");
  const outer = useNewStep([workflow, "new", place.key], place.next, targetOptions(plan, place.siblings), hasItem);
  const innerHasItem = hasItem || outer.kind.type === "for_each";
  const inner = useNewStep(
    [workflow, "new", place.key, "inner"],
    "end",
    [["end", "End this item or branch"]],
    innerHasItem,
  );
  const nests = hasInnerSteps(outer.kind.type);
  const add = useMutation({
    mutationFn: async () => {
      try {
        return await addStep(workflow, plan, place, outer.step(), nests ? inner.step() : undefined);
      } finally {
        await refreshAll();
      }
    },
  });
  function onSuccess(stepId: string) {
    outer.discard();
    inner.discard();
    onAdded(stepId);
  }
  const problem = explain(add.error, outer.fields.data ?? [], outer.values, "This step");
  const isNested = Boolean(place.newBranchOf ?? place.siblings[0]?.parent);
  const mayRoute = !isNested && !plan.steps.some(({ type }) => type === "routing");
  return (
    <Dialog
      title={`Add a step ${place.words}`}
      submitLabel="Add"
      action={{ isPending: add.isPending, error: unplaced(problem) }}
      onSubmit={() => add.mutate(undefined, { onSuccess })}
      onClose={onClose}
    >
      <NewStepFields
        legend="Kind of step"
        kinds={KINDS.filter(({ type }) => (place.caller ? doesWork(type) : mayRoute || type !== "routing"))}
        {...{ form: outer, problem, onEdit: add.reset }}
      />
      {nests && <NewStepFields legend="The first step inside it" kinds={INNER_KINDS} form={inner} onEdit={add.reset} />}
    </Dialog>
  );
}

async function addStep(workflow: string, plan: Plan, place: Place, step: NewStep, inner: NewStep | undefined) {
  const [{ id, edits }, { line }] = [additions(plan, place, step, inner), place];
  const source = line && (await call("get_step", { workflow, step_id: line.source }));
  if (source) edits.push(...keepFallThrough(plan, source.definition), redirect(line, source.definition, id));
  const reason = `Add "${step.fields.title}" in the console`;
  await call("apply_edits", { workflow, edits, reason, expected_revision: source?.revision });
  return id;
}

/** The state of the form for one new step. Inside a batch, a script or an agent starts out reading its item. */
function useNewStep(name: string[], next: string, targets: Option[], hasItem: boolean) {
  const [draft, setDraft] = useDraft<{ kind: string; typed: Values }>(...name);
  const kind = KINDS.find(({ label }) => label === draft?.kind) ?? KINDS[0];
  const typed = draft?.typed ?? {};
  const readsItem = hasItem && doesWork(kind.type) && { context_dependencies: ["item.json"] };
  const values = withoutRemovedChoices({ ...kind.preset?.(next), ...readsItem, ...typed });
  const { data, error } = useStepFields({
    type: kind.type,
    values,
    targets: [...targets, [NEW_SCRIPT, "A new script"]],
  });
  const fields = data?.main
    .filter(({ key }) => key !== "next_step_id")
    .map((field) => (field.key === "title" ? { ...field, required: true } : field));
  return {
    kind,
    values,
    fields: { data: fields, error },
    step: (): NewStep => ({ type: kind.type, fields: toArguments(fields ?? [], values) }),
    setKind: ({ label }: Kind) => setDraft({ kind: label, typed }),
    setValue: (key: string, value: unknown) => setDraft({ kind: kind.label, typed: { ...typed, [key]: value } }),
    discard: () => setDraft(undefined),
  };
}

interface FieldsProps {
  legend: string;
  kinds: Kind[];
  form: ReturnType<typeof useNewStep>;
  problem?: Problem;
  onEdit: () => void;
}

function NewStepFields({ legend, kinds, form, problem, onEdit }: FieldsProps) {
  return (
    <fieldset className="new-step stack" onChange={onEdit}>
      <legend>{legend}</legend>
      <div className="step-kinds">
        {kinds.map((kind) => (
          <label key={kind.label} className="row">
            <input type="radio" name={legend} checked={kind === form.kind} onChange={() => form.setKind(kind)} />
            <kind.icon />
            {kind.label}
          </label>
        ))}
      </div>
      <p className="muted">{form.kind.summary}</p>
      <QueryResult query={form.fields}>
        {(fields) => <SchemaFields {...{ fields, problem }} values={form.values} onChange={form.setValue} />}
      </QueryResult>
    </fieldset>
  );
}
