import { ScriptPane } from "../../canvas/script/ScriptPane";
import { useScript } from "../../canvas/script/useScript";
import { Card } from "../../ui/Card";

const STARTER = `# The run to score is in the folder that the environment variable TARGET_RUN_PATH names.
# Write score, max_score and reasoning to context_output.json.
# For as long as there is no main.py, an agent scores the run.
`;

/** The script of an evaluation step. */
export function EvaluatorScript({ workflow, stepId, drafts }: { workflow: string; stepId: string; drafts: string[] }) {
  const draftName = [...drafts, "script", stepId];
  const script = useScript({ workflow, stepId, title: stepId, draftName, starter: STARTER });
  return (
    <Card title={`Script of ${stepId}`} flush>
      <div className="settings-script">
        <ScriptPane script={script} />
      </div>
    </Card>
  );
}
