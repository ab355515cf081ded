import "./Diff.css";
import { structuredPatch } from "diff";
import { useMemo } from "react";
import { ExactText } from "./ExactText";

const MAX_EDITS = 2000;

/** A unified diff. */
export function Diff({ text }: { text: string }) {
  const lines = text.trimEnd().split("\n");
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it has to take the focus to be scrolled by keyboard
    <pre className="diff" tabIndex={0}>
      {lines.map((line, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: lines have no identity but their place
        <span key={index} data-line={kindOf(line, lines[index - 1], lines[index + 1])}>
          <ExactText>{`${line}\n`}</ExactText>
        </span>
      ))}
    </pre>
  );
}

function kindOf(line: string, previous = "", next = "") {
  const isHeading = (first: string, second: string) => first.startsWith("--- ") && second.startsWith("+++ ");
  if (line.startsWith("@@") || isHeading(line, next) || isHeading(previous, line)) return "place";
  return line.startsWith("+") ? "added" : line.startsWith("-") ? "removed" : undefined;
}

/** The diff between two texts. */
export function TextDiff({ before, after }: { before: string; after: string }) {
  const text = useMemo(() => {
    const [old, now] = [before, after].map((text) => text && `${text.replace(/\n$/, "")}\n`) as [string, string];
    const patch = structuredPatch("", "", old, now, "", "", { context: 3, maxEditLength: MAX_EDITS });
    if (!patch) return old.replace(/^(?=.*\n)/gm, "-") + now.replace(/^(?=.*\n)/gm, "+");
    return patch.hunks.map((hunk) => hunk.lines.join("\n")).join("\n@@\n");
  }, [before, after]);
  return <Diff text={text} />;
}
