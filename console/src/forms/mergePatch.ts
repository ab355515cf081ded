import type { Values } from "./fields";
import { isSame } from "./values";

const isObject = (value: unknown): value is Values =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** The JSON Merge Patch (RFC 7396) that turns `before` into `after`, and leaves alone what they have in common. */
export function mergePatch(before: Values, after: Values): Values {
  const changed = Object.keys({ ...before, ...after }).filter((key) => !isSame(before[key], after[key]));
  return Object.fromEntries(
    changed.map((key) => {
      const [was, now] = [before[key], after[key]];
      return [key, isObject(was) && isObject(now) ? mergePatch(was, now) : (now ?? null)];
    }),
  );
}
