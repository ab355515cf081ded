import "./Dialog.css";
import { type ReactNode, useEffect, useId, useRef } from "react";
import { Button } from "./Button";
import { ErrorNotice } from "./Notice";

interface Props {
  title: string;
  submitLabel: string;
  action: { isPending: boolean; error: { message: ReactNode } | null };
  onSubmit: () => void;
  onClose: () => void;
  children: ReactNode;
}

/** A modal form, open for as long as it is mounted. */
export function Dialog({ title, submitLabel, action, onSubmit, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const close = () => dialog.current?.close();
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} className="dialog" aria-labelledby={titleId} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit();
        }}
      >
        <h2 id={titleId}>{title}</h2>
        <div className="stack">
          {children}
          <ErrorNotice error={action.error} />
        </div>
        <footer className="row">
          <Button onClick={close}>Close</Button>
          <Button type="submit" variant="primary" busy={action.isPending}>
            {submitLabel}
          </Button>
        </footer>
      </form>
    </dialog>
  );
}
