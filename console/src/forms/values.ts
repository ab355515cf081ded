/**
 * A form holds what was typed, so that half-finished input survives: a number or JSON as its text, a list of texts with
 * its blank lines, and a map as a list of pairs. This module turns that into an operation's arguments.
 */
import { ApiError } from "../api/client";
import type { FormField, Path, Values } from "./fields";

export type Pair = [key: string, value: unknown];

export const isSame = (one: unknown, other: unknown) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

export const pairsOf = (value: unknown): Pair[] => (Array.isArray(value) ? value : Object.entries(value ?? {}));

export const linesOf = (value: unknown): string[] => [value ?? []].flat().map(String);

/**
 * The arguments for those fields that `values` has. One that was emptied is null, which clears it.
 *
 * Input that cannot be converted throws an `ApiError`, like the server's refusal of a value.
 */
export function toArguments(fields: FormField[], values: Values): Values {
  const given = fields.filter(({ key }) => key in values);
  return Object.fromEntries(given.map((field) => [field.key, convert(field, values[field.key], [field.key]) ?? null]));
}

function convert(field: FormField, value: unknown, path: Path): unknown {
  if (value === undefined || value === null || (typeof value === "string" && !value.trim())) return undefined;
  switch (field.kind) {
    case "number":
      return Number.isFinite(Number(value)) ? Number(value) : value;
    case "lines":
      return unlessEmpty(linesOf(value).flatMap((line) => line.trim() || []));
    case "json":
      return typeof value === "string" ? parseJson(value, path) : value;
    case "list":
      return unlessEmpty((value as unknown[]).map((entry, index) => convert(field.entry(), entry, [...path, index])));
    case "map":
      return convertMap(field.entry(), pairsOf(value), path);
    case "object": {
      const given = value as Values;
      const shown = ({ key, required, default: usual }: FormField) => given[key] ?? (required ? usual : undefined);
      const known = field.fields(given).map((each) => [each.key, convert(each, shown(each), [...path, each.key])]);
      return { ...given, ...Object.fromEntries(known) };
    }
    default:
      return value;
  }
}

function convertMap(entry: FormField, pairs: Pair[], path: Path) {
  const names = pairs.map(([name]) => name.trim());
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated !== undefined) throw invalid(path, `has the name "${repeated}" twice. Rename or remove one.`);
  const entries = pairs.map(([name, value]) => [name.trim(), convert(entry, value, [...path, name]) ?? ""]);
  return entries.length ? Object.fromEntries(entries) : undefined;
}

function parseJson(text: string, path: Path): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw invalid(path, `is not valid JSON. ${(error as Error).message}`);
  }
}

const invalid = (path: Path, problem: string) =>
  new ApiError("invalid-arguments", `${path.join(".")} ${problem}`, { path, problem });

const unlessEmpty = (list: unknown[]) => (list.length ? list : undefined);
