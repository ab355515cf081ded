import type { Operation } from "./client";
import { useRead } from "./queries";

/** Who is signed in. `App` reads it before it shows a page, and keeps it fresh. */
export const useIdentity = () => useRead("who_am_i", {}, { enabled: false }).data;

/**
 * Whether the user's role may call an operation. Leave out a control that it may not use.
 *
 * `ActionButton`, `Confirm` and a `DialogButton` with an `operation` do so by themselves.
 */
export function useCan(operation: Operation | undefined): boolean {
  const identity = useIdentity();
  return !operation || Boolean(identity?.operations.includes(operation));
}
