import { focusManager } from "@tanstack/react-query";
import { useEffect, useRef, useSyncExternalStore } from "react";
import { eventsUrl } from "./client";
import { queryClient } from "./queries";

/**
 * Reads a run again whenever its event stream has news, for as long as the run is `active`.
 *
 * A browser allows only six connections to one server, so a hidden tab closes its stream.
 */
export function useRunEvents(runId: string, active: boolean) {
  const visible = useSyncExternalStore(focusManager.subscribe, () => focusManager.isFocused());
  const lastSeq = useRef("-1");
  useEffect(() => {
    if (!active || !visible) return;
    const refresh = coalesced(() => queryClient.invalidateQueries({ queryKey: ["get_run", { run_id: runId }] }));
    const source = new EventSource(eventsUrl(runId, lastSeq.current));
    source.onmessage = ({ lastEventId }) => {
      lastSeq.current = lastEventId;
      refresh();
    };
    return () => source.close();
  }, [runId, active, visible]);
}

/** Calls that arrive while `task` is running cause one more run of it, however many they are. */
function coalesced(task: () => Promise<unknown>) {
  let [running, requested] = [false, false];
  return async () => {
    requested = true;
    if (running) return;
    running = true;
    while (requested) {
      requested = false;
      await task();
    }
    running = false;
  };
}
