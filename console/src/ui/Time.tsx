import { useSyncExternalStore } from "react";
import { ago, dateTime, duration } from "../lib/format";

let now = Date.now();
const listeners = new Set<() => void>();
setInterval(() => {
  now = Date.now();
  for (const listener of listeners) listener();
}, 1000);

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** A relative time, such as "5m ago" or "in 2h", that stays current. */
export function Time({ at }: { at: string }) {
  return (
    <time dateTime={at} title={dateTime(at)}>
      {useSyncExternalStore(subscribe, () => ago(at, now))}
    </time>
  );
}

/** The time between two instants. While `to` is null, it counts up. */
export function Elapsed({ from, to }: { from: string; to: string | null }) {
  return useSyncExternalStore(subscribe, () => duration((to ? Date.parse(to) : now) - Date.parse(from)));
}
