import type { FormField, Values } from "../../forms/fields";

/** The fields of the object at a path of keys. For a list or a map, they are those of one entry. */
export function fieldsAt(fields: FormField[], [key, ...rest]: string[]): FormField[] {
  if (key === undefined) return fields;
  const field = fields.find((each) => each.key === key);
  const inner = field?.kind === "list" || field?.kind === "map" ? field.entry() : field;
  return inner?.kind === "object" ? fieldsAt(inner.fields({}), rest) : [];
}

export const valuesAt = (values: Values, path: string[]) =>
  path.reduce((outer, key) => (outer[key] ?? {}) as Values, values);

/** Puts values back under their path. */
export const nestedIn = (path: string[], values: Values) =>
  path.reduceRight((inner, key): Values => ({ [key]: inner }), values);
