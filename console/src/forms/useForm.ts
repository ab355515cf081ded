import { useMutation } from "@tanstack/react-query";
import { useRef, useState } from "react";
import { refreshAll } from "../api/queries";
import { useDraft } from "../lib/drafts";
import type { FormField, Values } from "./fields";
import { explain } from "./problems";
import { isSame, toArguments } from "./values";

export interface FormOptions {
  /** Undefined until they have loaded. */
  fields: FormField[] | undefined;
  /** What the fields show until they are edited. */
  saved: Values;
  /** The name under which unsaved text is kept. Leave it out for a secret, which must not be stored in the browser. */
  draftName?: string[];
  /** Gets the edited fields alone, as arguments, and what each of them held before it was edited. */
  save: (changes: Values, before: Values) => Promise<unknown>;
}

interface Draft {
  typed: Values;
  before: Values;
}

export type Form = ReturnType<typeof useForm>;

/** The state of a form: its unsaved text, the means to save or discard that, and the refusal if there was one. */
export function useForm({ fields = [], saved, draftName, save }: FormOptions) {
  const [stored, inMemory] = [useDraft<Draft>(...(draftName ?? [])), useState<Draft>()];
  const [draft, setDraft] = draftName ? stored : inMemory;
  const latest = useRef(draft);
  latest.current = draft;
  const action = useMutation({
    mutationFn: async (sent: Draft | undefined) => {
      const changes = toArguments(fields, sent?.typed ?? {});
      await save(changes, sent?.before ?? {});
      await refreshAll();
      // Typing can go on while a save is under way. It then builds on what was saved.
      const now = latest.current;
      setDraft(now && now !== sent ? { ...now, before: { ...now.before, ...changes } } : undefined);
    },
  });
  function replace(next: Draft | undefined) {
    setDraft(next);
    if (action.isError) action.reset();
  }
  function onChange(key: string, value: unknown) {
    const next = { typed: { ...draft?.typed, [key]: value }, before: { [key]: saved[key] ?? null, ...draft?.before } };
    if (isSame(value, saved[key])) {
      delete next.typed[key];
      delete next.before[key];
    }
    replace(Object.keys(next.typed).length ? next : undefined);
  }
  const values = { ...saved, ...draft?.typed };
  return {
    /** The props of `SchemaFields`. */
    inputs: { fields, values, onChange, problem: explain(action.error, fields, values) },
    isUnsaved: Boolean(draft),
    /** Whether someone else has changed an edited field since the editing began. */
    hasConflict:
      !action.isPending && Object.entries(draft?.before ?? {}).some(([key, was]) => !isSame(was, saved[key])),
    isPending: action.isPending,
    submit: (onSuccess?: () => void) => action.mutate(draft, { onSuccess }),
    discard: () => replace(undefined),
  };
}
