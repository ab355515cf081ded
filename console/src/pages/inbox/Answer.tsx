import type { Schemas } from "../../api/client";
import { refreshAll, useAction } from "../../api/queries";
import { useDiscardDrafts, useDraft } from "../../lib/drafts";
import { sentenceCase } from "../../lib/format";
import { Button } from "../../ui/Button";
import { Field } from "../../ui/Field";
import { ErrorNotice } from "../../ui/Notice";
import { showError, showSuccess } from "../../ui/Toasts";

type Question = Schemas["Question"];

interface Props {
  question: Pick<Question, "id" | "options"> & Partial<Pick<Question, "fields">>;
  /** The new text of each file that has been edited. */
  files?: Record<string, string>;
  link?: [string, string];
}

/** The refusals after which the question is still open, and the person has something to correct. */
const CORRECTABLE = ["invalid-answer", "secret-in-input"];

/** The start of the name of each draft of an answer. */
export const draftsOfQuestion = (id: string) => ["", "question", id];

/** An option that is an id in lower case, such as "allow-runs", is shown as words. Any other is shown as written. */
export const optionLabel = (option: string) =>
  /^[a-z]+(-[a-z]{2,})*$/.test(option) ? sentenceCase(option.replaceAll("-", " ")) : option;

/** The form that answers a question: its fields, and then a note and a button for each option, or a text box. */
export function Answer({ question: { id, options, fields = [] }, files, link }: Props) {
  const answer = useAction("answer_question");
  const [text = "", setText] = useDraft<string>(...draftsOfQuestion(id), "text");
  // Only what was typed is sent. The server reads it, and fills in the defaults.
  const [typed = {}, setTyped] = useDraft<Record<string, string>>(...draftsOfQuestion(id), "fields");
  const discard = useDiscardDrafts();
  const busy = answer.isPending || answer.isSuccess;

  function send(value: string, said: string, note?: string) {
    answer.mutateAsync({ question_id: id, value, note, files, fields: typed }).then(
      ({ error }) => {
        if (error) showError(error);
        else showSuccess(said, link);
        void refreshAll().then(() => discard(...draftsOfQuestion(id)));
      },
      (error) => CORRECTABLE.includes(error.code) || showError(error),
    );
  }

  return (
    <div className="answer">
      {fields.map((field) => (
        <Field key={field.name} label={field.required ? field.label : `${field.label} (optional)`}>
          <FieldControl
            field={field}
            value={typed[field.name] ?? String(field.default ?? "")}
            onChange={(value) => setTyped({ ...typed, [field.name]: value })}
          />
        </Field>
      ))}
      <Field label={options.length ? "Note (optional). It is kept with your decision." : "Your answer"}>
        <textarea rows={options.length ? 1 : 3} value={text} onChange={({ target }) => setText(target.value)} />
      </Field>
      {answer.error && CORRECTABLE.includes(answer.error.code) && <ErrorNotice error={answer.error} />}
      {options.length ? (
        <fieldset className="choices">
          <legend>Your decision</legend>
          {options.map(optionLabel).map((label, index) => {
            // Options are sent by position, since one route's name can be another's id.
            const value = `option ${index + 1}`;
            return (
              <Button
                key={value}
                variant={index ? "plain" : "primary"}
                disabled={busy}
                busy={busy && answer.variables?.value === value}
                // In a chat, the next question may be under the pointer by the second click of a double click.
                onClick={({ detail }) => detail < 2 && send(value, `You chose “${label}”.`, text.trim() || undefined)}
              >
                {label}
              </Button>
            );
          })}
        </fieldset>
      ) : (
        <div className="choices">
          <Button variant="primary" busy={busy} onClick={() => send(text, "Your answer was sent.")}>
            Send
          </Button>
        </div>
      )}
    </div>
  );
}

interface ControlProps {
  field: Schemas["QuestionField"];
  value: string;
  onChange: (value: string) => void;
}

function FieldControl({ field: { type, choices }, value, onChange }: ControlProps) {
  const shared = { value, onChange: ({ target }: { target: { value: string } }) => onChange(target.value) };
  if (type === "date") return <input type="date" {...shared} />;
  // A browser's own number box drops a comma that its language does not expect, which turns 114,50 into 11450.
  if (type === "number") return <input inputMode="decimal" autoComplete="off" {...shared} />;
  if (type === "text") return <textarea rows={1} {...shared} />;
  const labels = type === "boolean" ? { true: "Yes", false: "No" } : undefined;
  return (
    <select {...shared}>
      <option value="" />
      {(labels ? Object.entries(labels) : choices.map((choice) => [choice, choice])).map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}
