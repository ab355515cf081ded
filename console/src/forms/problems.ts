import { ApiError } from "../api/client";
import type { FormField, Path, Values } from "./fields";
import { pairsOf } from "./values";

/** Why a form was refused. With an empty path it is about no single field, and belongs beside the submit button. */
export interface Problem {
  path: Path;
  message: string;
}

/** Refusals whose own message tells a program which operation to call next. */
const BY_CODE: Record<string, string> = {
  "stale-revision": "The workflow changed a moment ago. Check that this still applies, and try again.",
  "second-routing": "A plan has only one Route step. Add a choice to that one, or use a Branch here.",
  "routing-to-end": "Each choice of a Route step must lead to a step. Choose one, or use a Branch here.",
};

/** Finds the field that a refusal is about, and names fields by their labels. `subject` names the whole form. */
export function explain(error: ApiError | null, fields: FormField[], values: Values, subject = "This") {
  if (!error) return undefined;
  const { path, problem } = error.detail ?? { path: [], problem: error.message };
  const named: FormField[] = [];
  const text = (BY_CODE[error.code] ?? problem).replace(/"(\w+)"/g, (quoted, key) => {
    const field = fields.find((each) => each.key === key);
    if (field) named.push(field);
    return field ? `“${field.label}”` : quoted;
  });
  if (path.length === 0) return { path, message: text };
  // A path into a file starts with the way to the object that the form edits.
  const keys: Path = fields.map(({ key }) => key);
  const start = path.findIndex((part) => keys.includes(part));
  const field = fields.find(({ key }) => key === path[start]);
  if (!field) return { path: named.slice(0, 1).map(({ key }) => key), message: `${subject} ${text}` };
  const found = deepest(field, values[field.key], [field.key], path.slice(start + 1), field.label);
  return { path: found.path, message: `${found.label} ${text}` };
}

/** Follows a path for as long as the form has an input for it. */
function deepest(
  field: FormField,
  value: unknown,
  path: Path,
  rest: Path,
  label: string,
): { path: Path; label: string } {
  const [next, ...further] = rest;
  if (next === undefined || !value || field.control) return { path, label };
  if (field.kind === "list" && typeof next === "number") {
    return deepest(field.entry(), (value as unknown[])[next], [...path, next], further, "This entry");
  }
  if (field.kind === "map") {
    const pair = pairsOf(value).find(([name]) => name === next);
    if (pair) return deepest(field.entry(), pair[1], [...path, next], further, `“${next}”`);
  }
  const inner = field.kind === "object" && field.fields(value as Values).find(({ key }) => key === next);
  return inner ? deepest(inner, (value as Values)[next], [...path, next], further, inner.label) : { path, label };
}

/** The problem, if no field shows it. Give it to `ErrorNotice`, or to a dialog as its error. */
export const unplaced = (problem: Problem | undefined) => (problem?.path.length === 0 ? problem : null);

/** An edit that adds or changes by name would overwrite the entry that has a new one's name. */
export function refuseTaken(key: string, name: unknown, taken: unknown[]) {
  if (!taken.includes(name)) return;
  const problem = `is already in use: there is a “${name}”. Choose another name, or edit that one.`;
  throw new ApiError("duplicate-id", `${key} ${problem}`, { path: [key], problem });
}
