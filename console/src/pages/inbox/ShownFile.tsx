import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { type Schemas, withCredentials } from "../../api/client";
import { bytes } from "../../lib/format";
import { hasHiddenCharacters } from "../../ui/ExactText";
import { FileCard } from "../../ui/FileCard";
import { FileContent, isMarkdown } from "../../ui/FileContent";
import { ErrorNotice } from "../../ui/Notice";

const MAX_SHOWN_BYTES = 5_000_000;
const IMAGE = /\.(png|jpe?g|gif|webp|avif|svg)$/i;

interface Props {
  name: string;
  /** The file's text, or as much of it as the question carries. */
  text: string;
  file?: Schemas["QuestionFile"];
}

/** A file that is being decided on, exactly as later steps will get it. */
export function ShownFile({ name, text, file }: Props) {
  const url = file?.url && file.kind !== "folder" ? withCredentials(file.url) : undefined;
  const [all, setAll] = useState(false);
  const whole = useQuery({
    queryKey: [url],
    queryFn: () => fetchText(url ?? ""),
    enabled: all,
    staleTime: Number.POSITIVE_INFINITY,
  });
  const size = file?.size ?? 0;
  const download = url && !file?.whole && (
    <a className="small" href={url} download>
      Download ({bytes(size)})
    </a>
  );
  return (
    <>
      <FileCard name={name} actions={download}>
        {url && IMAGE.test(name) && <img src={url} alt={name} />}
        {file?.kind !== "binary" && <FileContent name={name} text={whole.data ?? text} />}
        {file?.kind === "binary" && !IMAGE.test(name) && (
          <p className="muted">It is not text. Download it to see it.</p>
        )}
        {file?.kind === "text" && !file.whole && whole.data === undefined && size <= MAX_SHOWN_BYTES && (
          <p>
            <button type="button" className="link-button" onClick={() => setAll(true)}>
              Show all of {name}
            </button>
          </p>
        )}
      </FileCard>
      <ErrorNotice error={whole.error} />
      <MarkdownPreview name={name} text={whole.data ?? text} />
    </>
  );
}

interface EditorProps {
  name: string;
  original: string;
  /** Undefined until the text has been changed. */
  edit: string | undefined;
  onEdit: (text: string | undefined) => void;
}

/** A text box that starts with the file's exact text. */
export function FileEditor({ name, original, edit, onEdit }: EditorProps) {
  const text = edit ?? original;
  const action =
    edit === undefined ? (
      <span className="small">You can edit this</span>
    ) : (
      <button type="button" className="small link-button" onClick={() => onEdit(undefined)}>
        Undo your edits
      </button>
    );
  return (
    <>
      <FileCard name={name} actions={action}>
        <textarea
          aria-label={`Text of ${name}`}
          ref={(box) => growToFit(box)}
          value={text}
          onChange={({ target }) => onEdit(target.value)}
        />
      </FileCard>
      {hasHiddenCharacters(text) && (
        <FileCard name="The text has invisible characters, marked here">
          <FileContent name="" text={text} />
        </FileCard>
      )}
      <MarkdownPreview name={name} text={text} />
    </>
  );
}

/** Grows a text box to show all of its text, as not every browser has `field-sizing`. */
const growToFit = (box: HTMLTextAreaElement | null) => {
  if (box && box.scrollHeight > box.clientHeight) box.style.minHeight = `${box.scrollHeight}px`;
};

/** Rendered Markdown is shown only on request, and never in place of the exact text. */
function MarkdownPreview({ name, text }: { name: string; text: string }) {
  const [open, setOpen] = useState(false);
  if (!isMarkdown(name)) return null;
  return (
    <>
      <button type="button" className="small link-button preview" aria-expanded={open} onClick={() => setOpen(!open)}>
        {open ? "Hide the preview" : "Preview as Markdown"}
      </button>
      {open && (
        <FileCard name="A preview, which can hide or change parts of the text above">
          <FileContent name={name} text={text} formatted />
        </FileCard>
      )}
    </>
  );
}

async function fetchText(url: string): Promise<string> {
  const reply = await fetch(url);
  if (!reply.ok) {
    const body: Schemas["ErrorReply"] | null = await reply.json().catch(() => null);
    throw new Error(body?.error.message ?? `The server could not read it (status ${reply.status}).`);
  }
  const data = await reply.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(data);
  } catch {
    throw new Error("It is not UTF-8, so the rest cannot be shown exactly. Download it to read it.");
  }
}
