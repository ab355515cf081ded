import { useSearchParams } from "wouter";

/** The URL's query parameters as state, so that any view can be linked to. Null or "" removes a parameter. */
export function useParams() {
  const [params, setParams] = useSearchParams();
  function update(changes: Record<string, string | null>) {
    const next = new URLSearchParams(params);
    for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
    setParams(next);
  }
  return [params, update] as const;
}
