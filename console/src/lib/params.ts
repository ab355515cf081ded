import { navigate, useSearch } from "wouter/use-browser-location";

/**
 * The URL's query parameters as state, so that any view can be linked to. Null or "" removes a parameter.
 *
 * It reads the raw query, because wouter's own hook decodes it twice and so mangles a value with a "%" in it.
 */
export function useParams() {
  return [new URLSearchParams(useSearch()), updateParams] as const;
}

function updateParams(changes: Record<string, string | null>, options?: { replace: boolean }) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  navigate(url, options);
}
