import "./SchemaFields.css";
import { ArrowUp, Plus, X } from "lucide-react";
import { type ReactNode, useEffect, useId, useRef } from "react";
import { Button } from "../ui/Button";
import { Field } from "../ui/Field";
import type { ControlProps, FormField, Path, Values } from "./fields";
import { Input } from "./Inputs";
import type { Problem } from "./problems";
import { isSame, pairsOf } from "./values";

interface Props {
  fields: FormField[];
  values: Values;
  onChange: (key: string, value: unknown) => void;
  /** From `explain`. It is shown beside its field. */
  problem?: Problem;
  path?: Path;
}

/** The inputs for fields from `useFields`. Put them in a form, and send `toArguments(fields, values)`. */
export function SchemaFields({ fields, values, onChange, problem, path = [] }: Props) {
  return fields.map((field) => (
    <SchemaField
      key={field.key}
      {...{ field, problem }}
      path={[...path, field.key]}
      value={values[field.key]}
      onChange={(value) => onChange(field.key, value)}
    />
  ));
}

type FieldProps = ControlProps & { path: Path; problem: Problem | undefined };

function SchemaField(props: FieldProps) {
  const { field, value, onChange, path, problem } = props;
  const messageId = useId();
  const message = problem && isSame(problem.path, path) ? problem.message : undefined;
  const nested = field.control ? field.control({ field, value, onChange }) : nestedInputs(props);
  return (
    <div
      className="schema-field"
      data-field={field.key || undefined}
      onInvalid={({ currentTarget }) => expand(currentTarget)}
    >
      {nested ? (
        <fieldset>
          {field.key && <legend>{field.label}</legend>}
          {field.hint && <p className="muted small">{field.hint}</p>}
          {nested}
        </fieldset>
      ) : (
        <Field label={field.label} hint={field.hint}>
          <Input {...{ field, value, onChange }} aria-invalid={Boolean(message)} aria-describedby={messageId} />
        </Field>
      )}
      {message && <Message id={messageId} text={message} />}
    </div>
  );
}

function Message({ id, text }: { id: string; text: string }) {
  const element = useRef<HTMLParagraphElement>(null);
  useEffect(() => void (text && reveal(element.current?.parentElement)), [text]);
  return (
    <p ref={element} id={id} role="alert" className="toned small" data-tone="bad">
      {text}
    </p>
  );
}

/** Opens the collapsed section that an element is in. */
const expand = (element: Element) => element.closest("details")?.toggleAttribute("open", true);

function reveal(element: Element | null | undefined) {
  if (element) expand(element);
  element?.scrollIntoView({ block: "nearest" });
}

function nestedInputs(props: FieldProps): ReactNode {
  const { field } = props;
  if (field.kind === "list") return <ListInputs {...props} entry={field.entry()} />;
  if (field.kind === "map") return <MapInputs {...props} entry={field.entry()} />;
  return field.kind === "object" && <ObjectInputs {...props} fieldsOf={field.fields} />;
}

function ObjectInputs(props: FieldProps & { fieldsOf: (value: Values) => FormField[] }) {
  const { field, value, onChange, path, problem, fieldsOf } = props;
  if (!value && !field.required) return <AddButton verb="Set up" field={field} onClick={() => onChange({})} />;
  const values = (value ?? {}) as Values;
  function change(key: string, changed: unknown) {
    // Choosing another variant drops the fields that only the old one has. Keys that no form knows stay.
    const next = { ...values, [key]: changed };
    const kept = new Set(fieldsOf(next).map((each) => each.key));
    for (const old of fieldsOf(values)) if (!kept.has(old.key)) delete next[old.key];
    onChange(next);
  }
  const inputs = <SchemaFields fields={fieldsOf(values)} onChange={change} {...{ values, path, problem }} />;
  if (!field.key) return inputs;
  return (
    <Entry name={field.label} onRemove={field.required ? undefined : () => onChange(null)}>
      {inputs}
    </Entry>
  );
}

function ListInputs({ field, value, onChange, path, problem, entry }: FieldProps & { entry: FormField }) {
  const entries = (value ?? []) as unknown[];
  const moveUp = (index: number) => onChange(entries.toSpliced(index - 1, 2, entries[index], entries[index - 1]));
  return (
    <>
      {entries.map((each, index) => (
        <Entry
          // biome-ignore lint/suspicious/noArrayIndexKey: an entry has nothing else that stays the same as it is edited
          key={index}
          name={`${field.label} ${index + 1}`}
          onRemove={() => onChange(entries.toSpliced(index, 1))}
          onMoveUp={index > 0 ? () => moveUp(index) : undefined}
        >
          <SchemaField
            {...{ field: entry, value: each, path: [...path, index], problem }}
            onChange={(changed) => onChange(entries.with(index, changed))}
          />
        </Entry>
      ))}
      <AddButton verb="Add" field={field} onClick={() => onChange([...entries, blank(entry)])} />
    </>
  );
}

function MapInputs({ field, value, onChange, path, problem, entry }: FieldProps & { entry: FormField }) {
  const pairs = pairsOf(value);
  return (
    <>
      {pairs.map(([name, each], index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: its name changes as it is typed
        <Entry key={index} name={`${field.label} ${index + 1}`} onRemove={() => onChange(pairs.toSpliced(index, 1))}>
          <Field label="Name">
            <input required value={name} onChange={({ target }) => onChange(pairs.with(index, [target.value, each]))} />
          </Field>
          <SchemaField
            {...{ field: { ...entry, required: entry.kind !== "text" }, value: each, path: [...path, name], problem }}
            onChange={(changed) => onChange(pairs.with(index, [name, changed]))}
          />
        </Entry>
      ))}
      <AddButton verb="Add" field={field} onClick={() => onChange([...pairs, ["", blank(entry)]])} />
    </>
  );
}

const blank = (entry: FormField) => (entry.kind === "object" ? {} : null);

interface EntryProps {
  name: string;
  onRemove?: () => void;
  onMoveUp?: () => void;
  children: ReactNode;
}

function Entry({ name, onRemove, onMoveUp, children }: EntryProps) {
  return (
    <fieldset className="schema-entry" aria-label={name}>
      {children}
      <div className="schema-entry-actions">
        {onMoveUp && <Button variant="quiet" icon={ArrowUp} aria-label={`Move up: ${name}`} onClick={onMoveUp} />}
        {onRemove && <Button variant="quiet" icon={X} aria-label={`Remove: ${name}`} onClick={onRemove} />}
      </div>
    </fieldset>
  );
}

function AddButton({ verb, field, onClick }: { verb: string; field: FormField; onClick: () => void }) {
  return (
    <div>
      <Button icon={Plus} aria-label={`${verb}: ${field.label}`} onClick={onClick}>
        {verb}
      </Button>
    </div>
  );
}
