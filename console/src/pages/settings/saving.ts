import { type Arguments, call, type Operation, type Schemas } from "../../api/client";
import type { Values } from "../../forms/fields";
import { plural } from "../../lib/format";
import { workflowLink } from "../../lib/links";
import { showSuccess } from "../../ui/Toasts";

/** Calls an edit with arguments from a form, which the server checks. `did` begins its reason in the changelog. */
export async function saveEdit<Name extends Operation>(operation: Name, workflow: string, did: string, args: Values) {
  const request = { ...args, workflow, reason: `${did} in the console.` } as Arguments<Name>;
  reportEdit(workflow, (await call(operation, request)) as Schemas["Edited"]);
}

export function reportEdit(workflow: string, { findings }: Schemas["Edited"]) {
  const errors = findings.filter(({ severity }) => severity === "error").length;
  if (errors)
    showSuccess(`Saved. The checks find ${plural(errors, "error")}.`, ["See the plan", workflowLink(workflow)]);
  else showSuccess("Saved.");
}
