import type { ReactNode } from "react";
import type { Operation } from "../api/client";
import { useRead } from "../api/queries";

export type Values = Record<string, unknown>;
export type Path = (string | number)[];
export type Option = [value: unknown, label: string];

/** The parts of JSON Schema that a form is made from. */
interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  anyOf?: Schema[];
  type?: string;
  enum?: unknown[];
  const?: unknown;
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  propertyNames?: Schema;
  required?: string[];
  discriminator?: { propertyName: string; mapping: Record<string, string> };
  description?: string;
  default?: unknown;
}

export interface ControlProps {
  field: FormField;
  value: unknown;
  onChange: (value: unknown) => void;
}

/** What a form says about a field, or does with it, where its schema is not enough. */
export interface Override {
  label?: string;
  hint?: string;
  hidden?: boolean;
  multiline?: boolean;
  /** Makes it a select. */
  options?: Option[];
  /** What applies while it is empty. */
  placeholder?: string;
  default?: unknown;
  /** Replaces the generated input. */
  control?: (props: ControlProps) => ReactNode;
}

/** Overrides by a field's key, or by a dotted path such as "retry.attempts". The longest match wins. */
export type Overrides = Record<string, Override>;

/** Nested fields are functions, because a schema can contain itself. */
type Shape =
  | { kind: "text" | "number" | "lines" | "json" }
  | { kind: "select"; options: Option[] }
  | { kind: "list" | "map"; entry: () => FormField }
  | { kind: "object"; fields: (value: Values) => FormField[] };

export type FormField = Override & Shape & { key: string; label: string; required: boolean };

/** The arguments that every edit has, which no form asks for. */
const COMMON = ["workflow", "reason", "expected_revision", "dry_run", "remove_keys", "idempotency_key"];

/** The fields of a form for an operation's arguments. It is undefined until the server has described them. */
export function useFields(operation: Operation, overrides: Overrides = {}) {
  const options = { refetchInterval: false, staleTime: Number.POSITIVE_INFINITY } as const;
  const { data, error } = useRead("describe_operation", { name: operation }, options);
  const schema = data?.arguments as Schema | undefined;
  const fields = schema && new FieldReader(schema.$defs ?? {}, overrides).fields(schema, []);
  return { data: fields?.filter(({ key }) => !COMMON.includes(key)), error };
}

class FieldReader {
  constructor(
    private readonly named: Record<string, Schema>,
    private readonly overrides: Overrides,
  ) {}

  fields({ properties = {}, required = [] }: Schema, parents: string[]): FormField[] {
    return Object.entries(properties)
      .map(([key, schema]) => this.field(schema, [...parents, key], required.includes(key)))
      .filter((field) => !field.hidden);
  }

  private field(schema: Schema, names: string[], required: boolean): FormField {
    const key = names.at(-1) as string;
    const matches = names.map((_, start) => this.overrides[names.slice(start).join(".")]).toReversed();
    const override: Override = Object.assign({}, ...matches);
    const shape: Shape = override.options ? { kind: "select", options: override.options } : this.shape(schema, names);
    return {
      key,
      label: inWords(key),
      hint: schema.description,
      default: schema.default,
      required,
      ...override,
      ...shape,
    };
  }

  private shape(schema: Schema, names: string[]): Shape {
    const members = this.members(schema);
    const choices = members.map(choicesOf);
    if (choices.every(Boolean)) return { kind: "select", options: choices.flat().map(optionFor) };
    const list = members.find(({ type }) => type === "array");
    if (list) {
      const item = list.items ?? {};
      const isText = this.shape(item, names).kind === "text";
      return isText ? { kind: "lines" } : { kind: "list", entry: () => this.entry(item, names) };
    }
    if (members.some((each) => each.type === "string" && !choicesOf(each))) return { kind: "text" };
    if (members.some(({ type }) => type === "number" || type === "integer")) return { kind: "number" };
    // An object with one fixed key, such as {"mcpServers": ...}, only wraps another of the alternatives.
    const [only = {}, second] = members.filter(({ propertyNames }) => !propertyNames?.const);
    if (second) return { kind: "json" };
    if (only.discriminator) return this.taggedUnion(only.discriminator, names);
    if (only.properties) return { kind: "object", fields: () => this.fields(only, names) };
    const entry = only.additionalProperties;
    const isTyped = typeof entry === "object" && this.members(entry).every(({ type }) => type);
    return isTyped ? { kind: "map", entry: () => this.entry(entry, names) } : { kind: "json" };
  }

  private entry(schema: Schema, names: string[]): FormField {
    return { key: "", label: "Value", required: true, ...this.shape(schema, names) };
  }

  /** An object whose fields depend on one of them, such as "type". Of two tags for one variant, the last is offered. */
  private taggedUnion({ propertyName: key, mapping }: NonNullable<Schema["discriminator"]>, names: string[]): Shape {
    const tags = [...new Map(Object.entries(mapping).map(([tag, ref]) => [ref, tag])).values()];
    const tagField = this.field({ enum: tags }, [...names, key], true);
    const fields = (value: Values) => {
      const variant = this.resolve({ $ref: mapping[String(value[key] ?? tagField.default)] });
      return [tagField, ...this.fields(variant, names).filter((field) => field.key !== key)];
    };
    return { kind: "object", fields };
  }

  /** The alternatives that a schema allows, without null. */
  private members(schema: Schema): Schema[] {
    const resolved = this.resolve(schema);
    if (resolved.anyOf) return resolved.anyOf.flatMap((each) => this.members(each));
    return resolved.type === "null" ? [] : [resolved];
  }

  private resolve(schema: Schema): Schema {
    return (schema.$ref && this.named[schema.$ref.split("/").at(-1) as string]) || schema;
  }
}

function choicesOf(schema: Schema): unknown[] | undefined {
  if (schema.type === "boolean") return [true, false];
  return schema.enum ?? ("const" in schema ? [schema.const] : undefined);
}

const optionFor = (value: unknown): Option => [
  value,
  typeof value === "boolean" ? (value ? "Yes" : "No") : inWords(String(value)),
];

const inWords = (key: string) => key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");
