/** Text that was typed and not yet saved or sent. It is kept in localStorage, so it outlives the page. */
import { useSyncExternalStore } from "react";
import { useIdentity } from "../api/permissions";

const PREFIX = "draft:";

const listeners = new Set<() => void>();
let drafts = new Map(Object.keys(localStorage).flatMap((key) => stored(key)));

function stored(key: string): [string, unknown][] {
  const text = key.startsWith(PREFIX) && localStorage.getItem(key);
  return text ? [[key, JSON.parse(text)]] : [];
}

function remember(key: string, value: unknown) {
  drafts = new Map(drafts);
  if (value === undefined) drafts.delete(key);
  else drafts.set(key, value);
  for (const listener of listeners) listener();
}

// Another tab has changed a draft.
addEventListener("storage", ({ key }) => key?.startsWith(PREFIX) && remember(key, stored(key)[0]?.[1]));

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function save(key: string, value: unknown) {
  remember(key, value);
  if (value === undefined) localStorage.removeItem(key);
  else localStorage.setItem(key, JSON.stringify(value));
}

/** Each user of a browser has drafts of their own. */
function useKeyOf() {
  const user = useIdentity()?.name ?? "";
  return (name: string[]) => PREFIX + JSON.stringify([user, ...name]);
}

/** Like `useState`, for a JSON value under a name such as [workflow, "script", stepId]. Undefined discards it. */
export function useDraft<Value>(...name: string[]) {
  const key = useKeyOf()(name);
  const value = useSyncExternalStore(subscribe, () => drafts.get(key) as Value | undefined);
  return [value, (value: Value | undefined) => save(key, value)] as const;
}

/** A function that says whether there is a draft whose name starts with the given parts. */
export function useHasDraft() {
  const [keyOf, all] = [useKeyOf(), useSyncExternalStore(subscribe, () => drafts)];
  return (...name: string[]) => keysUnder(all, keyOf(name)).length > 0;
}

/** A function that discards every draft whose name starts with the given parts. */
export function useDiscardDrafts() {
  const keyOf = useKeyOf();
  return (...name: string[]) => {
    for (const key of keysUnder(drafts, keyOf(name))) save(key, undefined);
  };
}

/** A function that moves the drafts of a workflow whose name has changed. */
export function useMoveDrafts() {
  const keyOf = useKeyOf();
  return (from: string, to: string) => {
    for (const key of from === to ? [] : keysUnder(drafts, keyOf([from]))) {
      const [, , ...rest] = JSON.parse(key.slice(PREFIX.length));
      save(keyOf([to, ...rest]), drafts.get(key));
      save(key, undefined);
    }
  };
}

function keysUnder(all: typeof drafts, start: string) {
  return [...all.keys()].filter((key) => key.startsWith(start.slice(0, -"]".length)));
}
