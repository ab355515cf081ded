import { useEffect, useState } from "react";

/** The edited fields of one step, by key, with the saved text and the typed text of each. */
export type Draft = Record<string, { before: string; text: string }>;

export type Drafts = ReturnType<typeof useDrafts>;

/** Unsaved edits by step. They outlive the inspector, so that looking at another step loses nothing. */
export function useDrafts() {
  const [drafts, setDrafts] = useState(new Map<string, Draft>());
  const unsaved = [...drafts.values()].some((draft) => Object.keys(draft).length > 0);
  useEffect(() => {
    if (!unsaved) return;
    const warn = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [unsaved]);
  return {
    of: (stepId: string): Draft => drafts.get(stepId) ?? {},
    set: (stepId: string, draft: Draft) => setDrafts((drafts) => new Map(drafts).set(stepId, draft)),
  };
}
