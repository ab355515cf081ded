import { useMutation } from "@tanstack/react-query";
import { GitCompareArrows, Plus, X } from "lucide-react";
import { type Arguments, call, type Schemas } from "../../api/client";
import { refreshAll } from "../../api/queries";
import { useDiscardDrafts, useDraft } from "../../lib/drafts";
import { DialogButton } from "../../ui/ActionDialog";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/Field";

const MAX_VARIANTS = 10;
const KINDS = {
  model: { label: "Model", example: "openai:gpt-4o-mini" },
  settings: { label: "Model settings", example: '{"temperature": 0}' },
  ref: { label: "Git ref", example: "HEAD" },
  folder: { label: "Folder", example: "Another workflow's folder or id" },
};
const SOURCES = {
  usual: "Saved cases, or else the latest 10 runs",
  runs: "The latest runs",
  variables: "Rows of variables",
};

type VariantDraft = { key: number; kind: keyof typeof KINDS; value: string };
type Props = { workflow: string; onStarted: (runId: string) => void };

const FIRST_VARIANT: VariantDraft = { key: 0, kind: "model", value: "" };
const FIRST_TEXTS = { runs: "10", rows: "", budget: "" };

export function NewComparison(props: Props) {
  return (
    <DialogButton label="New comparison" icon={GitCompareArrows} operation="compare_workflow">
      {(close) => <NewComparisonDialog {...props} onClose={close} />}
    </DialogButton>
  );
}

function NewComparisonDialog({ workflow, onStarted, onClose }: Props & { onClose: () => void }) {
  const [drafts, discard] = [[workflow, "comparison"], useDiscardDrafts()];
  const [variants = [FIRST_VARIANT], setVariants] = useDraft<VariantDraft[]>(...drafts, "variants");
  const [source = "usual", setSource] = useDraft<keyof typeof SOURCES>(...drafts, "source");
  const [texts = FIRST_TEXTS, setTexts] = useDraft<typeof FIRST_TEXTS>(...drafts, "texts");
  const text = (name: keyof typeof texts) => ({
    value: texts[name],
    onChange: ({ target }: { target: { value: string } }) => setTexts({ ...texts, [name]: target.value }),
  });
  const request = (): Arguments<"compare_workflow"> => ({
    workflow,
    variants: variants.map(toVariant),
    runs: source === "runs" ? Number(texts.runs) : null,
    variables: source === "variables" ? toRows(texts.rows) : null,
    budget_usd: texts.budget ? Number(texts.budget) : null,
  });
  const action = useMutation({
    mutationFn: async () => call("compare_workflow", request()),
    onSuccess: ({ run_id }) => {
      void refreshAll();
      onClose();
      discard(...drafts);
      onStarted(run_id);
    },
  });
  return (
    <Dialog title="New comparison" submitLabel="Compare" action={action} onSubmit={action.mutate} onClose={onClose}>
      <p className="muted">Each variant runs beside the workflow as it is now. Only the model calls are real.</p>
      <VariantFields variants={variants} onChange={setVariants} />
      <Field label="Inputs">
        <select value={source} onChange={({ target }) => setSource(target.value as typeof source)}>
          {Object.entries(SOURCES).map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      </Field>
      {source === "runs" && (
        <Field label="How many runs">
          <input type="number" required min={1} max={1000} {...text("runs")} />
        </Field>
      )}
      {source === "variables" && (
        <Field label="JSON Lines" hint="One object on each line, with the variables of one run.">
          <textarea
            className="mono"
            required
            rows={5}
            placeholder='{"TICKET": "I was charged twice."}'
            {...text("rows")}
          />
        </Field>
      )}
      <Field label="Budget in dollars" hint="If empty, it is the workflow's budget.comparison_usd, or else $5.">
        <input type="number" min={0.01} step="any" {...text("budget")} />
      </Field>
    </Dialog>
  );
}

function VariantFields({ variants, onChange }: { variants: VariantDraft[]; onChange: (all: VariantDraft[]) => void }) {
  const change = (variant: VariantDraft) =>
    onChange(variants.map((each) => (each.key === variant.key ? variant : each)));
  const add = () => onChange([...variants, { key: (variants.at(-1)?.key ?? 0) + 1, kind: "model", value: "" }]);
  return (
    <>
      {variants.map((variant, index) => (
        <div key={variant.key} className="variant-fields">
          <Field label={`Variant ${index + 1}`}>
            <select
              value={variant.kind}
              onChange={({ target }) => change({ ...variant, kind: target.value as VariantDraft["kind"] })}
            >
              {Object.entries(KINDS).map(([kind, { label }]) => (
                <option key={kind} value={kind}>
                  {label}
                </option>
              ))}
            </select>
          </Field>
          <input
            required
            aria-label={`${KINDS[variant.kind].label} of variant ${index + 1}`}
            placeholder={KINDS[variant.kind].example}
            value={variant.value}
            onChange={({ target }) => change({ ...variant, value: target.value })}
          />
          <Button
            variant="quiet"
            icon={X}
            aria-label={`Remove variant ${index + 1}`}
            disabled={variants.length === 1}
            onClick={() => onChange(variants.filter((each) => each !== variant))}
          />
        </div>
      ))}
      <div>
        <Button icon={Plus} disabled={variants.length === MAX_VARIANTS} onClick={add}>
          Add a variant
        </Button>
      </div>
    </>
  );
}

function toVariant({ kind, value }: VariantDraft, index: number): Schemas["Variant"] {
  return kind === "settings" ? { settings: toObject(value, `Variant ${index + 1}`) } : { [kind]: value.trim() };
}

const toRows = (text: string) =>
  text.split("\n").flatMap((line, index) => (line.trim() ? [toObject(line, `Line ${index + 1}`)] : []));

function toObject(text: string, place: string): Record<string, unknown> {
  try {
    return JSON.parse(text.trim());
  } catch {
    throw new Error(`${place} is not JSON. Write an object, with double quotes around each name and text.`);
  }
}
