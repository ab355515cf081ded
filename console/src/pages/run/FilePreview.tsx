import { useQuery } from "@tanstack/react-query";
import { FileText } from "lucide-react";
import type { Schemas } from "../../api/client";
import { Empty } from "../../ui/Empty";
import { FileContent } from "../../ui/FileContent";
import { QueryResult } from "../../ui/QueryResult";

const MAX_SHOWN_BYTES = 1_000_000;

interface Props {
  file: Schemas["File"];
  url: string;
}

export const isPage = (path: string) => /\.html?$/i.test(path);

/** A page in a sandboxed frame, an image, or a file's text. */
export function FilePreview({ file, url, sandbox }: Props & { sandbox: string }) {
  if (isPage(file.path)) return <iframe title={file.path} src={url} sandbox={sandbox} />;
  if (/\.(png|jpe?g|gif|webp|svg)$/i.test(file.path)) return <img alt={file.path} src={url} />;
  return file.size > MAX_SHOWN_BYTES ? <NotShown why="It is too large to show" /> : <Text file={file} url={url} />;
}

function Text({ file, url }: Props) {
  async function queryFn() {
    const reply = await fetch(url);
    if (reply.ok) return reply.text();
    const body: Schemas["ErrorReply"] | null = await reply.json().catch(() => null);
    throw new Error(body?.error.message ?? `The server could not read it (status ${reply.status}).`);
  }
  const query = useQuery({ queryKey: [url, file.modified_at], queryFn });
  return (
    <QueryResult query={query}>
      {(text) =>
        text.includes("\0") ? <NotShown why="It is not text" /> : <FileContent name={file.path} text={text} formatted />
      }
    </QueryResult>
  );
}

function NotShown({ why }: { why: string }) {
  return (
    <Empty icon={FileText} title={why}>
      Download it to open it.
    </Empty>
  );
}
