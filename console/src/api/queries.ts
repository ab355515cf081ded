import { QueryClient, queryOptions, useMutation, useQuery } from "@tanstack/react-query";
import { useRef } from "react";
import { type ApiError, type Arguments, call, type Operation, type Result } from "./client";

declare module "@tanstack/react-query" {
  interface Register {
    defaultError: ApiError;
  }
}

const REFRESH_MS = 5000;

// The server is usually on this machine, so it can be reached while the browser thinks that it is offline.
export const queryClient = new QueryClient({
  defaultOptions: {
    queries: { retry: false, staleTime: 1000, networkMode: "always" },
    mutations: { networkMode: "always" },
  },
});

/** Reads everything on the page again. File links are kept, since a new one would reload the page that is shown. */
export const refreshAll = () =>
  queryClient.invalidateQueries({ predicate: ({ queryKey }) => queryKey[0] !== "file-link" });

interface Options {
  enabled?: boolean;
  refetchInterval?: number | false;
  staleTime?: number;
}

/** Query options for a read operation, keyed `[name, args]`. It is polled while the page is visible. */
export function read<Name extends Operation>(name: Name, args: Arguments<Name>, options?: Options) {
  return queryOptions({
    queryKey: [name, args],
    queryFn: () => call(name, args),
    refetchInterval: REFRESH_MS,
    ...options,
  });
}

/** Calls a read operation, and polls it while the page is visible. */
export function useRead<Name extends Operation>(name: Name, args: Arguments<Name>, options?: Options) {
  return useQuery(read(name, args, options));
}

type TakingKey = {
  [Name in Operation]: Required<Arguments<Name>> extends { idempotency_key: unknown } ? Name : never;
}[Operation];

/** The operations that take an idempotency key. The type check fails if this list and the server's differ. */
const TAKES_KEY: Record<TakingKey, true> = {
  create_workflow: true,
  fork_run: true,
  resume_run: true,
  run_full_workflow: true,
  run_groups: true,
  trigger_schedule: true,
};

// crypto.randomUUID() is missing on a page that is served over plain HTTP under a host name.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * An operation that changes something. Whatever is on the page is read again afterwards.
 *
 * A repeat of a call that is still in flight joins that call. The idempotency key changes only after a success, so
 * trying again after a lost reply starts nothing twice.
 */
export function useAction<Name extends Operation>(name: Name) {
  const key = useRef(newKey());
  const inFlight = useRef(new Map<string, Promise<Result<Name>>>());
  async function send(args: Arguments<Name>) {
    const result = await call(name, name in TAKES_KEY ? { ...args, idempotency_key: key.current } : args);
    key.current = newKey();
    return result;
  }
  function mutationFn(args: Arguments<Name>) {
    const [calls, request] = [inFlight.current, JSON.stringify(args)];
    const pending = calls.get(request) ?? send(args).finally(() => calls.delete(request));
    calls.set(request, pending);
    return pending;
  }
  return useMutation({ mutationFn, onSettled: () => void refreshAll() });
}
