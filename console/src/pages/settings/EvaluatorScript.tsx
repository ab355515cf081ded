import { lazy, Suspense } from "react";
import { useCan } from "../../api/permissions";
import { useRead } from "../../api/queries";
import { FormCard } from "../../forms/Forms";
import { type ControlProps, useFields } from "../../forms/fields";
import { Loading } from "../../ui/QueryResult";
import { saveEdit } from "./saving";

const CodeEditor = lazy(() => import("../../canvas/script/CodeEditor"));

const HINT =
  "It reads the run in the folder that TARGET_RUN_PATH names, and writes score, max_score and reasoning to " +
  "context_output.json. Leave it empty, and an agent scores the run. Escape, then Tab, leaves the editor.";

/** The script of an evaluation step. */
export function EvaluatorScript({ workflow, stepId, drafts }: { workflow: string; stepId: string; drafts: string[] }) {
  const files = useRead("get_workflow", { workflow, step_id: stepId });
  const fields = useFields("write_step_script", {
    step_id: { hidden: true },
    file: { hidden: true },
    code: { label: `learnings/${stepId}/main.py`, hint: HINT, control: (props) => <Editor {...props} /> },
  });
  return (
    <FormCard
      title={`Script of ${stepId}`}
      operation="write_step_script"
      fields={{ data: files.data && fields.data, error: files.error ?? fields.error }}
      saved={{ code: files.data?.code["main.py"]?.replaceAll("\r\n", "\n") }}
      draftName={[...drafts, "script", stepId]}
      save={(changes) =>
        saveEdit("write_step_script", workflow, `Edited the script of ${stepId}`, { ...changes, step_id: stepId })
      }
    />
  );
}

function Editor({ value, onChange }: ControlProps) {
  const readOnly = !useCan("write_step_script");
  return (
    <div className="settings-script framed">
      <Suspense fallback={<Loading />}>
        <CodeEditor code={String(value ?? "")} readOnly={readOnly} onChange={(code) => onChange(code || null)} />
      </Suspense>
    </div>
  );
}
