import type { Values } from "../../forms/fields";
import { pairsOf } from "../../forms/values";
import { nestedIn } from "./nestedFields";

/** How named entries are saved: by which operation, and with which arguments. */
export interface EntryStorage {
  operation: "update_variables" | "update_evaluation_plan" | "update_workflow_config";
  /** Where the entries are among the operation's arguments. */
  path: string[];
  /** The field that names an entry. */
  nameKey: string;
  toSave: (name: string, patch: Values) => Values;
  toDelete: (name: string) => Values;
}

/** For a list that an operation changes through one argument, and deletes from through another. */
export const inList = (
  operation: EntryStorage["operation"],
  { entries, deleted, nameKey }: { entries: string; deleted: string; nameKey: string },
): EntryStorage => ({
  operation,
  path: [entries],
  nameKey,
  toSave: (name, patch) => ({ [entries]: [{ [nameKey]: name, ...patch }] }),
  toDelete: (name) => ({ [deleted]: [name] }),
});

/** For an object in workflow.json whose keys are the entries' names. */
export const inMap = (path: string[]): EntryStorage => ({
  operation: "update_workflow_config",
  path,
  nameKey: "name",
  toSave: (name, patch) => nestedIn(path, { [name]: patch }),
  toDelete: (name) => nestedIn(path, { [name]: null }),
});

export const entriesOfMap = (map: Values) => pairsOf(map).map(([name, entry]) => ({ ...(entry as Values), name }));
