import "./Forms.css";
import { type ReactNode, useState } from "react";
import type { Operation } from "../api/client";
import { useCan } from "../api/permissions";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Card } from "../ui/Card";
import { Dialog } from "../ui/Dialog";
import { ErrorNotice, Notice } from "../ui/Notice";
import { QueryResult } from "../ui/QueryResult";
import type { FormField, Values } from "./fields";
import { unplaced } from "./problems";
import { SchemaFields } from "./SchemaFields";
import { type Form, type FormOptions, useForm } from "./useForm";

interface Props extends Omit<FormOptions, "fields"> {
  title: string;
  /** From `useFields`. */
  fields: { data: FormField[] | undefined; error: Error | null };
  /** Shown above the fields. */
  intro?: (values: Values) => ReactNode;
  /** Whether a field applies, given what the others hold. All do by default. */
  shows?: (field: FormField, values: Values) => boolean;
}

/** A form in a dialog. If it is closed without saving, it opens again with what was typed, and says so. */
export function FormDialog(props: Props & { submitLabel: string; onClose: () => void }) {
  const { title, submitLabel, onClose, fields } = props;
  const form = useForm({ ...props, fields: fields.data });
  const [restored, setRestored] = useState(form.isUnsaved);
  function discard() {
    form.discard();
    setRestored(false);
  }
  // A dialog gives the focus to its first control as it opens, so it waits for its fields.
  if (!fields.data && !fields.error) return null;
  return (
    <Dialog
      {...{ title, submitLabel, onClose }}
      action={{ isPending: form.isPending || !fields.data, error: unplaced(form.inputs.problem) ?? null }}
      onSubmit={() => form.submit(onClose)}
    >
      {restored && <Notice tone="warn">This has edits that you did not save. You can discard them below.</Notice>}
      <Fields {...props} form={form} />
      {form.isUnsaved && (
        <div>
          <Button onClick={discard}>Discard the edits</Button>
        </div>
      )}
    </Dialog>
  );
}

/** A form in a card. It is read-only for a user who may not call `operation`. */
export function FormCard(props: Props & { operation: Operation }) {
  const { title, fields, operation } = props;
  const form = useForm({ ...props, fields: fields.data });
  const canEdit = useCan(operation);
  return (
    <form
      aria-label={title}
      onSubmit={(event) => {
        event.preventDefault();
        form.submit();
      }}
    >
      <Card title={title} beside={form.isUnsaved && <Badge tone="warn">Not saved</Badge>}>
        <Fields {...props} form={form} disabled={!canEdit} />
        <ErrorNotice error={unplaced(form.inputs.problem)} />
        {canEdit && (
          <div className="row">
            <Button type="submit" variant="primary" disabled={!form.isUnsaved} busy={form.isPending}>
              Save
            </Button>
            {form.isUnsaved && <Button onClick={form.discard}>Discard</Button>}
          </div>
        )}
      </Card>
    </form>
  );
}

function Fields({ fields, intro, shows, form, disabled }: Props & { form: Form; disabled?: boolean }) {
  const shown = form.inputs.fields.filter((field) => shows?.(field, form.inputs.values) ?? true);
  return (
    <fieldset className="form-fields stack" disabled={disabled}>
      {intro?.(form.inputs.values)}
      <QueryResult query={fields}>{() => <SchemaFields {...form.inputs} fields={shown} />}</QueryResult>
      {form.hasConflict && <Notice tone="warn">This has changed since you began. Saving replaces that.</Notice>}
    </fieldset>
  );
}
