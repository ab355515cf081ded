const escapeRegExp = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** Matches the search text literally, in upper or lower case. */
export const searchPattern = (search: string) => new RegExp(`(${escapeRegExp(search)})`, "i");

/** Text with each match of `search` marked. */
export function Highlight({ search, children }: { search: string; children: string }) {
  if (!search) return children;
  return (
    children
      .split(searchPattern(search))
      // biome-ignore lint/suspicious/noArrayIndexKey: the parts of a text are never reordered
      .map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part))
  );
}
