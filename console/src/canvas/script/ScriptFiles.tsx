import { FilePlus, Trash2 } from "lucide-react";
import { call } from "../../api/client";
import { FormDialog } from "../../forms/Forms";
import { useFields, type Values } from "../../forms/fields";
import { refuseTaken } from "../../forms/problems";
import { Confirm, DialogButton } from "../../ui/ActionDialog";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { MAIN, type Script } from "./useScript";

interface Props {
  script: Script;
  current: string;
  onOpen: (file: string) => void;
}

/** The list of a script's files, with the buttons that add one and remove the open one. */
export function ScriptFiles({ script, current, onOpen }: Props) {
  const { workflow, stepId, files, unsaved, exists, discard } = script;
  const reason = `Remove ${current} from the script of ${stepId} in the console`;
  return (
    <header className="script-files row wrap">
      <nav className="row" aria-label="Files of the script">
        {files.map((file) => (
          <Button key={file} variant="quiet" aria-current={file === current || undefined} onClick={() => onOpen(file)}>
            {file} {unsaved.includes(file) && <Badge tone="warn">Unsaved</Badge>}
          </Button>
        ))}
      </nav>
      <div className="row push">
        <DialogButton label="Add a file" icon={FilePlus} variant="quiet" operation="write_step_script">
          {(close) => <NewFileDialog script={script} onAdded={onOpen} onClose={close} />}
        </DialogButton>
        {exists(current) && (
          <Confirm
            label="Remove"
            icon={Trash2}
            variant="quiet"
            title={`Remove ${current}?`}
            submitLabel="Remove it"
            operation="write_step_script"
            args={{ workflow, step_id: stepId, file: current, code: null, reason }}
            onDone={() => {
              discard(current);
              onOpen(MAIN);
            }}
          >
            <p>The changelog can bring it back{unsaved.includes(current) && ", but without your unsaved edits"}.</p>
          </Confirm>
        )}
      </div>
    </header>
  );
}

function NewFileDialog(props: { script: Script; onAdded: (file: string) => void; onClose: () => void }) {
  const { workflow, stepId: step_id } = props.script;
  const hint = "Such as helpers.py, which main.py can import, or queries/orders.sql.";
  const { data, error } = useFields("write_step_script", { file: { label: "Name", hint, default: undefined } });
  const fields = data?.filter(({ key }) => key === "file").map((field) => ({ ...field, required: true }));
  async function save(given: Values) {
    const file = String(given.file ?? "").trim();
    // The list on the page may be seconds old, and writing would empty a file that someone has added since.
    const { code, revision: expected_revision } = await call("get_workflow", { workflow, step_id });
    refuseTaken("file", file, [MAIN, ...Object.keys(code)]);
    const reason = `Add ${file} to the script of ${step_id} in the console`;
    await call("write_step_script", { workflow, step_id, file, code: "", reason, expected_revision });
    props.onAdded(file);
  }
  return (
    <FormDialog
      title="Add a file"
      submitLabel="Add it"
      fields={{ data: fields, error }}
      saved={{}}
      draftName={[workflow, "new file", step_id]}
      save={save}
      onClose={props.onClose}
    />
  );
}
