import { useState } from "react";
import type { Schemas } from "../../api/client";
import { Field } from "../../ui/Field";
import { showError } from "../../ui/Toasts";

/** A request can have 8 MB, and base64 makes a file a third larger. */
const MAX_MB = 5;
const TOO_LARGE = `The console sends files of up to ${MAX_MB} MB. For a larger one, use turnout run with --file.`;

export type InputFilesForm = ReturnType<typeof useInputFiles>;

/** The files that have been chosen for a new run, as its `files` argument. */
export function useInputFiles() {
  const [files, setFiles] = useState<Record<string, { base64: string }>>({});

  /** The form cannot be submitted until the file has been read. */
  async function choose(name: string, input: HTMLInputElement) {
    const file = input.files?.[0];
    setFiles(({ [name]: _, ...others }) => others);
    if (!file) return input.setCustomValidity("");
    input.setCustomValidity(file.size > MAX_MB * 2 ** 20 ? TOO_LARGE : "This file has not been read yet.");
    if (file.size > MAX_MB * 2 ** 20) return void input.reportValidity();
    const base64 = await base64Of(file);
    if (input.files?.[0] !== file) return;
    setFiles((others) => ({ ...others, [name]: { base64 } }));
    input.setCustomValidity("");
  }
  return { files, choose };
}

const base64Of = (file: File) =>
  new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split("base64,")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

/** A file chooser for each of the plan's inputs, and for a webhook's payload if a step reads one. */
export function InputFiles({ outline, form }: { outline: Schemas["Outline"]; form: InputFilesForm }) {
  return [...outline.inputs, ...outline.optional_inputs].map((name) => {
    const required = outline.inputs.includes(name);
    const wanted = required ? "The plan needs this file." : "What a webhook's caller would send.";
    return (
      <Field key={name} label={<code>{name}</code>} hint={name in form.files ? "It is sent with the run." : wanted}>
        <input type="file" required={required} onChange={({ target }) => form.choose(name, target).catch(showError)} />
      </Field>
    );
  });
}
