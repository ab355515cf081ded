import type { Schemas } from "../../api/client";
import { entriesOf, type Line, linesOf, requestLine } from "./logLines";

type Visit = Schemas["LoggedVisit"];

export type Row = { key: string; visit: Visit; match?: boolean } & (
  | { kind: "visit"; evaluating: boolean }
  | { kind: "line"; line: Line; at?: string }
  | { kind: "files"; files: Schemas["File"][] }
);

/** A visit's heading, with the rows that go under it. */
export interface Section {
  heading: Row;
  body: Row[];
}

export function sectionsOf(log: Schemas["RunLog"], files: Schemas["File"][], outline?: Schemas["Outline"]): Section[] {
  const byFolder = Map.groupBy(files, ({ path }) => /^execution\/([^/]+)\//.exec(path)?.[1]);
  const questions = new Map(outline?.steps.map(({ id, question }) => [id, question]));
  return [...log.steps, ...log.evaluation_steps].map((visit, index) => {
    const key = String(visit.number);
    const body = entriesOf(visit).flatMap((entry): Row[] =>
      entry.kind === "ScriptStarted"
        ? requestRows(log.run_id, visit)
        : linesOf(entry).map((line, part) => ({
            kind: "line",
            key: `${entry.seq}.${part}`,
            visit,
            line,
            at: entry.at,
          })),
    );
    const question = questions.get(visit.step_id);
    if (question && !visit.log.some(({ kind }) => kind === "QuestionAsked")) {
      body.unshift({ kind: "line", key: `${key}?`, visit, line: { label: "Question", text: question, form: "plain" } });
    }
    const own = byFolder.get(visit.folder_name);
    if (own) body.push({ kind: "files", key: `${key}/`, visit, files: own });
    const heading: Row = { kind: "visit", key, visit, evaluating: index >= log.steps.length };
    return { heading, body };
  });
}

function requestRows(runId: string, visit: Visit): Row[] {
  return visit.requests.map((request) => ({
    kind: "line",
    key: `${visit.number}:${request.number}`,
    visit,
    line: requestLine(runId, visit.number, request),
    at: request.at,
  }));
}

/** The whole log, with only the headings of the visits that are collapsed. */
export function allRows(sections: Section[], isOpen: (visit: Visit) => boolean): Row[] {
  return sections.flatMap(({ heading, body }) => (isOpen(heading.visit) ? [heading, ...body] : [heading]));
}
