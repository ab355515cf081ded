import { useMutation } from "@tanstack/react-query";
import { lazy, Suspense, useEffect } from "react";
import { useCan } from "../../api/permissions";
import { explain } from "../../forms/problems";
import { useDraft } from "../../lib/drafts";
import { Button } from "../../ui/Button";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Loading } from "../../ui/QueryResult";
import { saveStep } from "../editing/saveStep";
import type { Details } from "../editing/stepFields";

const CodeEditor = lazy(() => import("./CodeEditor"));

const STARTER = `# This runs in the step's output folder, so write its files by their plain names.
# The paths of the files that the step reads are in sys.argv[1:].
`;

/** The editor works with "\n" alone. Saving keeps the file's own line endings. */
const codeOf = ({ script }: Details) => script?.replaceAll("\r\n", "\n") ?? STARTER;

/** A step's script with its unsaved edits, and the means to save them. */
export function useScript(workflow: string, stepId: string, title: string, details: Details) {
  const [draft, setDraft] = useDraft<{ code: string; before: string }>(workflow, "script", stepId);
  const saved = codeOf(details);
  const save = useMutation({
    mutationFn: (code: string) => {
      const edits = [{ operation: "write_step_script", arguments: { step_id: stepId, code } }];
      const reason = `Edit the script of "${title}" in the console`;
      return saveStep({ workflow, stepId, edits, reason, isAsShown: (current) => codeOf(current) === saved });
    },
  });
  // Typing can go on while a save is under way, so the draft ends only once the file says the same.
  useEffect(() => {
    if (draft?.code === saved) setDraft(undefined);
    else if (draft && draft.before !== saved && save.variables === saved) setDraft({ ...draft, before: saved });
  });
  function setCode(code: string) {
    setDraft(code === saved ? undefined : { code, before: draft?.before ?? saved });
    if (save.isError) save.reset();
  }
  return {
    code: draft?.code ?? saved,
    isUnsaved: Boolean(draft),
    hasConflict: Boolean(draft && draft.before !== saved && !save.isPending),
    setCode,
    discard: () => setCode(saved),
    save,
  };
}

export function ScriptPane({ script, details }: { script: ReturnType<typeof useScript>; details: Details }) {
  const { code, isUnsaved, hasConflict, setCode, discard, save } = script;
  const readOnly = !useCan("write_step_script");
  return (
    <section
      className="script-pane"
      aria-label="Script editor"
      onKeyDown={(event) => {
        if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
        event.preventDefault();
        if (isUnsaved && !save.isPending) save.mutate(code);
      }}
    >
      <code className="script-path muted">{details.script_path}</code>
      <Suspense fallback={<Loading />}>
        <CodeEditor code={code} readOnly={readOnly} onChange={setCode} />
      </Suspense>
      <footer className="stack">
        {hasConflict && <Notice tone="warn">The file has changed since you began. Saving replaces that.</Notice>}
        <ErrorNotice error={explain(save.error, [], {})} />
        <div className="row wrap">
          <span className="muted small" role="status">
            {isUnsaved ? "Not saved." : details.script === null ? "The file does not exist yet." : "Saved."}
          </span>
          <span className="muted small push">Escape, then Tab, leaves the editor.</span>
          {isUnsaved && (
            <>
              <Button onClick={discard}>Discard</Button>
              <Button busy={save.isPending} onClick={() => save.mutate(code)}>
                Save
              </Button>
            </>
          )}
        </div>
      </footer>
    </section>
  );
}
