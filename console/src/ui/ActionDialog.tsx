import type { ComponentProps, ReactNode } from "react";
import { useState } from "react";
import type { ApiError, Arguments, Operation, Result } from "../api/client";
import { useCan } from "../api/permissions";
import { useAction } from "../api/queries";
import { Button } from "./Button";
import { Dialog } from "./Dialog";

interface ButtonProps extends Pick<ComponentProps<typeof Button>, "icon" | "variant"> {
  label: string;
}

/**
 * A button that opens a dialog. The dialog is mounted anew each time, so keep a form's state inside it: an answer from
 * its last use must never be sent again unnoticed. It is left out for a user who may not call `operation`.
 */
export function DialogButton({
  label,
  operation,
  children,
  ...rest
}: ButtonProps & { operation?: Operation; children: (close: () => void) => ReactNode }) {
  const [open, setOpen] = useState(false);
  if (!useCan(operation)) return null;
  return (
    <>
      <Button {...rest} onClick={() => setOpen(true)}>
        {label}
      </Button>
      {open && children(() => setOpen(false))}
    </>
  );
}

interface DialogProps<Name extends Operation> {
  title: string;
  submitLabel: string;
  operation: Name;
  args: Arguments<Name>;
  onDone?: (result: Result<Name>) => void;
  /** Says a refusal in the dialog's own words. */
  reword?: (error: ApiError | null) => { message: ReactNode } | null;
  children: ReactNode;
}

/** A dialog that calls an operation when it is submitted, and closes if that succeeds. A refusal is shown in it. */
export function ActionDialog<Name extends Operation>(props: DialogProps<Name> & { onClose: () => void }) {
  const { title, submitLabel, operation, args, onDone, reword, onClose, children } = props;
  const action = useAction(operation);
  function onSuccess(result: Result<Name>) {
    onClose();
    onDone?.(result);
  }
  return (
    <Dialog
      {...{ title, submitLabel, onClose }}
      action={{ isPending: action.isPending, error: reword?.(action.error) ?? action.error }}
      onSubmit={() => action.mutate(args, { onSuccess })}
    >
      {children}
    </Dialog>
  );
}

/** A button that asks for confirmation before it calls an operation. For a dialog with fields, use `DialogButton`. */
export function Confirm<Name extends Operation>({ label, icon, variant, ...dialog }: ButtonProps & DialogProps<Name>) {
  return (
    <DialogButton {...{ label, icon, variant }} operation={dialog.operation}>
      {(close) => <ActionDialog {...dialog} onClose={close} />}
    </DialogButton>
  );
}
