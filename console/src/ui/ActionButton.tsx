import type { ComponentProps, MouseEvent } from "react";
import type { Arguments, Operation, Result } from "../api/client";
import { useCan } from "../api/permissions";
import { useAction } from "../api/queries";
import { Button } from "./Button";
import { showError } from "./Toasts";

interface Props<Name extends Operation> extends ComponentProps<typeof Button> {
  operation: Name;
  args: Arguments<Name>;
  onDone?: (result: Result<Name>) => void;
  /** The button is shown to those who may call this. By default it is `operation`. */
  shownWith?: Operation;
}

/** A button that calls an operation at once. A double click is one press, and a refusal is shown in a toast. */
export function ActionButton<Name extends Operation>(props: Props<Name>) {
  const { operation, args, onDone, busy, shownWith = operation, ...rest } = props;
  const action = useAction(operation);
  if (!useCan(shownWith)) return null;
  function onClick({ detail: clicks }: MouseEvent) {
    if (clicks < 2) action.mutateAsync(args).then(onDone, showError);
  }
  return <Button {...rest} busy={busy || action.isPending} onClick={onClick} />;
}
