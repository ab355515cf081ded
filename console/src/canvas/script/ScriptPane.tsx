import "./ScriptPane.css";
import { lazy, Suspense, useState } from "react";
import { useCan } from "../../api/permissions";
import { explain } from "../../forms/problems";
import { Button } from "../../ui/Button";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Loading, QueryResult } from "../../ui/QueryResult";
import { ScriptFiles } from "./ScriptFiles";
import { MAIN, type Script } from "./useScript";

const CodeEditor = lazy(() => import("./CodeEditor"));

/** The editor for the files of a script. It opens on one that has unsaved edits, or else on main.py. */
export function ScriptPane({ script }: { script: Script }) {
  const { stepId, query, files, unsaved, conflicts, isSaving } = script;
  const [chosen, setChosen] = useState(unsaved[0] ?? MAIN);
  const file = files.includes(chosen) ? chosen : MAIN;
  const readOnly = !useCan("write_step_script");
  // A refusal is shown from `script.error`.
  const save = () => void script.save().catch(() => undefined);
  const state = unsaved.length ? "Not saved." : script.exists(file) ? "Saved." : "The file does not exist yet.";
  return (
    <section
      className="script-pane"
      aria-label="Script editor"
      onKeyDown={(event) => {
        if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
        event.preventDefault();
        if (unsaved.length && !isSaving) save();
      }}
    >
      <QueryResult query={query}>
        {({ folder }) => (
          <>
            <ScriptFiles script={script} current={file} onOpen={setChosen} />
            <code className="script-path muted">{`${folder}/learnings/${stepId}/${file}`}</code>
            <Suspense fallback={<Loading />}>
              <CodeEditor
                key={file}
                code={script.code(file)}
                isPython={file.endsWith(".py")}
                readOnly={readOnly}
                onChange={(code) => script.setCode(file, code)}
              />
            </Suspense>
            <footer className="stack">
              {conflicts.length > 0 && (
                <Notice tone="warn">Changed since you began: {conflicts.join(", ")}. Saving replaces that.</Notice>
              )}
              <ErrorNotice error={explain(script.error, [], {})} />
              <div className="row wrap">
                <span className="muted small" role="status">
                  {state}
                </span>
                <span className="script-hint muted small push">Escape, then Tab, leaves the editor.</span>
                {unsaved.includes(file) && <Button onClick={() => script.discard(file)}>Discard</Button>}
                {unsaved.length > 0 && (
                  <Button busy={isSaving} onClick={save}>
                    {unsaved.length > 1 ? `Save ${unsaved.length} files` : "Save"}
                  </Button>
                )}
              </div>
            </footer>
          </>
        )}
      </QueryResult>
    </section>
  );
}
