import type { ComponentProps, MouseEvent } from "react";
import type { Arguments, Operation, Result } from "../api/client";
import { useAction } from "../api/queries";
import { Button } from "./Button";
import { showError } from "./Toasts";

interface Props<Name extends Operation> extends ComponentProps<typeof Button> {
  operation: Name;
  args: Arguments<Name>;
  onDone?: (result: Result<Name>) => void;
}

/** A button that calls an operation at once. A double click is one press, and a refusal is shown in a toast. */
export function ActionButton<Name extends Operation>({ operation, args, onDone, busy, ...rest }: Props<Name>) {
  const action = useAction(operation);
  function onClick({ detail: clicks }: MouseEvent) {
    if (clicks < 2) action.mutateAsync(args).then(onDone, showError);
  }
  return <Button {...rest} busy={busy || action.isPending} onClick={onClick} />;
}
