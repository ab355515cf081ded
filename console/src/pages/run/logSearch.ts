import { searchPattern } from "../../ui/Highlight";
import type { Row, Section } from "./logRows";

const CONTEXT = { lines: 1, characters: 200 };

/**
 * The rows that match a search, under their headings. Each matching line of a long text becomes a row of its own.
 * A visit whose step matches by id or title is shown whole.
 */
export function searchRows(sections: Section[], search: string, titleOf: (stepId: string) => string): Row[] {
  const pattern = searchPattern(search);
  return sections.flatMap(({ heading, body }): Row[] => {
    const { step_id } = heading.visit;
    if (pattern.test(step_id) || pattern.test(titleOf(step_id))) {
      const rows = body.flatMap((row) => {
        const matches = matchesIn(row, pattern);
        return matches.length ? matches : row;
      });
      return [{ ...heading, match: true }, ...rows];
    }
    const matches = body.flatMap((row) => matchesIn(row, pattern));
    return matches.length ? [heading, ...matches] : [];
  });
}

function matchesIn(row: Row, pattern: RegExp): Row[] {
  if (row.kind === "files") {
    const files = row.files.filter(({ path }) => pattern.test(path.split("/").slice(2).join("/")));
    return files.length ? [{ ...row, files, match: true }] : [];
  }
  if (row.kind !== "line") return [];
  const lines = row.line.text.trimEnd().split("\n");
  const matches = lines.flatMap((text, index): Row[] => {
    if (!pattern.test(text)) return [];
    const line = { ...row.line, text: excerpt(lines, index, pattern), folded: false, note: undefined };
    return [{ ...row, key: `${row.key}:${index}`, line, match: true }];
  });
  return matches.length || !pattern.test(row.line.name ?? "") ? matches : [{ ...row, match: true }];
}

/** A matching line with its neighbours, leaving out those that match too. Long lines are cut to the match. */
function excerpt(lines: string[], index: number, pattern: RegExp): string {
  const first = Math.max(0, index - CONTEXT.lines);
  return lines
    .slice(first, index + CONTEXT.lines + 1)
    .filter((text, offset) => first + offset === index || !pattern.test(text))
    .map((text) => {
      const start = Math.max(0, text.search(pattern) - CONTEXT.characters);
      const end = start + 2 * CONTEXT.characters;
      return `${start ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""}`;
    })
    .join("\n");
}
