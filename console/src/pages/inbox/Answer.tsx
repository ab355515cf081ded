import { useState } from "react";
import type { Schemas } from "../../api/client";
import { useAction } from "../../api/queries";
import { sentenceCase } from "../../lib/format";
import { Button } from "../../ui/Button";
import { showError, showSuccess } from "../../ui/Toasts";

interface Props {
  question: Pick<Schemas["Question"], "id" | "options">;
  link?: [string, string];
}

/** The form that answers a question: a button for each option and a note, or a text box. */
export function Answer({ question: { id, options }, link }: Props) {
  const answer = useAction("answer_question");
  const [text, setText] = useState("");
  const busy = answer.isPending || answer.isSuccess;

  // The card disappears whoever answers first, so the result of this answer is shown in a toast.
  function send(value: string, said: string, note?: string) {
    answer
      .mutateAsync({ question_id: id, value, note })
      .then(({ error }) => (error ? showError(error) : showSuccess(said, link)), showError);
  }

  if (!options.length) {
    return (
      <form
        className="answer"
        onSubmit={(event) => {
          event.preventDefault();
          send(text, "Your answer was sent.");
        }}
      >
        <textarea
          aria-label="Your answer"
          placeholder="Your answer"
          required
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <Button type="submit" variant="primary" busy={busy}>
          Send
        </Button>
      </form>
    );
  }
  return (
    <div className="answer">
      <input
        aria-label="Note"
        placeholder="Add a note (optional)"
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      {options.map((option, index) => {
        // Options are sent by position, since one route's name can be another's id.
        const value = `option ${index + 1}`;
        const words = /^[a-z]+$/.test(option) ? sentenceCase(option) : option;
        return (
          <Button
            key={value}
            variant={index ? "plain" : "primary"}
            disabled={busy}
            busy={busy && answer.variables?.value === value}
            // By the second click of a double click, the next question may have moved up under the pointer.
            onClick={({ detail }) => detail < 2 && send(value, `You chose “${words}”.`, text.trim() || undefined)}
          >
            {words}
          </Button>
        );
      })}
    </div>
  );
}
