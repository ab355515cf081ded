import { useMutation } from "@tanstack/react-query";
import { useEffect } from "react";
import { call, type Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { isSame } from "../../forms/values";
import { useDraft } from "../../lib/drafts";
import { saveStep } from "../editing/saveStep";

export const MAIN = "main.py";

interface Options {
  workflow: string;
  stepId: string;
  title: string;
  draftName: string[];
  /** What the editor shows while there is no main.py. */
  starter: string;
}

/** The unsaved text of one file, and its saved text when the editing began. */
interface FileDraft {
  file: string;
  code: string;
  before: string;
}

export type Script = ReturnType<typeof useScript>;

/** The editor works with "\n" alone. Saving keeps a file's own line endings. */
const textsOf = (files: Schemas["WorkflowFiles"] | undefined) =>
  new Map(Object.entries(files?.code ?? {}).map(([file, code]) => [file, code.replaceAll("\r\n", "\n")]));

/** The files in a step's script folder with their unsaved edits, and the means to save all of those as one change. */
export function useScript({ workflow, stepId, title, draftName, starter }: Options) {
  const query = useRead("get_workflow", { workflow, step_id: stepId });
  const [drafts = [], store] = useDraft<FileDraft[]>(...draftName);
  const setDrafts = (next: FileDraft[]) => store(next.length ? next : undefined);
  const texts = textsOf(query.data);
  const saved = (file: string) => texts.get(file) ?? (file === MAIN ? starter : "");
  const draftOf = (file: string) => drafts.find((each) => each.file === file);

  const save = useMutation({
    mutationFn: (sent: FileDraft[]) =>
      saveStep({
        workflow,
        edits: sent.map(({ file, code }) => ({
          operation: "write_step_script",
          arguments: { step_id: stepId, file, code },
        })),
        reason: `Edit the script of "${title}" in the console`,
        read: () => call("get_workflow", { workflow, step_id: stepId }),
        isAsShown: (current) => sent.every(({ file }) => textsOf(current).get(file) === texts.get(file)),
      }),
  });

  // Typing can go on while a save is under way, so a draft ends only once its file says the same.
  useEffect(() => {
    const wasSent = (name: string) => save.variables?.some(({ file, code }) => file === name && code === saved(name));
    const left = drafts
      .filter(({ file, code }) => code !== saved(file))
      .map((draft) => (wasSent(draft.file) ? { ...draft, before: saved(draft.file) } : draft));
    if (query.data && !isSame(left, drafts)) setDrafts(left);
  });

  function setCode(file: string, code: string) {
    const others = drafts.filter((each) => each.file !== file);
    setDrafts(
      code === saved(file) ? others : [...others, { file, code, before: draftOf(file)?.before ?? saved(file) }],
    );
    if (save.isError) save.reset();
  }

  return {
    workflow,
    stepId,
    query,
    /** A file that someone else has removed stays in the list for as long as it has unsaved edits. */
    files: [...new Set([MAIN, ...[...texts.keys(), ...drafts.map(({ file }) => file)].sort()])],
    unsaved: drafts.map(({ file }) => file),
    conflicts: save.isPending
      ? []
      : drafts.filter(({ file, before }) => before !== saved(file)).map(({ file }) => file),
    exists: (file: string) => texts.has(file),
    code: (file: string) => draftOf(file)?.code ?? saved(file),
    setCode,
    discard: (file: string) => setCode(file, saved(file)),
    save: () => save.mutateAsync(drafts),
    isSaving: save.isPending,
    error: save.error,
  };
}
