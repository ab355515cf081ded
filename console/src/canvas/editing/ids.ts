const MAX_LENGTH = 40;

/** An id made from a title, such as "send-the-report". It differs from "end" and from the taken ones, in any case. */
export function idFrom(title: string, taken: string[]): string {
  const words = title.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["step"];
  const base = [...words.join("-")].slice(0, MAX_LENGTH).join("").replace(/-$/, "");
  const used = new Set(["end", ...taken.map((id) => id.toLowerCase())]);
  let id = base;
  for (let number = 2; used.has(id); number++) id = `${base}-${number}`;
  return id;
}

/** A name as it was typed, if it can be an id, and otherwise an id made from it. */
export const asId = (name: string) => (/^[\p{L}\p{N}][\p{L}\p{N}_.-]*$/u.test(name) ? name : idFrom(name, []));
