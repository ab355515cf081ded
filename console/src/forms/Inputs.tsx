import type { ControlProps, FormField, Option } from "./fields";
import { isSame, linesOf } from "./values";

type Props = ControlProps & { "aria-invalid": boolean; "aria-describedby": string };

/** The input for a field that has no fields inside it. */
export function Input({ field, value, onChange, ...aria }: Props) {
  if (field.kind === "select") return <Select {...{ field, value, onChange, ...aria }} options={field.options} />;
  const bound = {
    ...aria,
    required: field.required,
    placeholder: field.placeholder ?? (typeof field.default === "object" ? undefined : field.default?.toString()),
    value: textOf(field, value),
    onChange: ({ target }: { target: { value: string } }) =>
      onChange(!target.value ? null : field.kind === "lines" ? target.value.split("\n") : target.value),
  };
  if (field.kind === "lines" || field.kind === "json") {
    const placeholder = bound.placeholder ?? (field.kind === "json" ? "JSON" : "One on each line");
    return <textarea {...bound} placeholder={placeholder} className="mono" rows={2} spellCheck={false} />;
  }
  // An input would drop the line breaks of a saved text.
  if (field.multiline || bound.value.includes("\n")) return <textarea {...bound} rows={4} />;
  return <input {...bound} />;
}

export function textOf(field: FormField, value: unknown): string {
  if (value === undefined || value === null) return "";
  if (field.kind === "lines") return linesOf(value).join("\n");
  return typeof value === "object" ? JSON.stringify(value, null, 2) : String(value);
}

function Select({ field, value, onChange, options, ...aria }: Props & { options: Option[] }) {
  const current = value ?? (field.required ? field.default : undefined) ?? null;
  // A value that is no longer on offer stays visible, so that the form shows what it would save.
  const known = current === null || options.some(([each]) => isSame(each, current));
  const all: Option[] = known ? options : [...options, [current, String(current)]];
  const usual = options.find(([each]) => isSame(each, field.default))?.[1];
  const unset = field.placeholder ?? (field.required ? "Choose one" : usual ? `${usual} (default)` : "Not set");
  return (
    <select
      {...aria}
      required={field.required}
      value={String(current ?? "")}
      onChange={({ target }) => onChange(all.find(([each]) => String(each) === target.value)?.[0] ?? null)}
    >
      {(!field.required || current === null) && <option value="">{unset}</option>}
      {all.map(([each, label]) => (
        <option key={String(each)} value={String(each)}>
          {label}
        </option>
      ))}
    </select>
  );
}
