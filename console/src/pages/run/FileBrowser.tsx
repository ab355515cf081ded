import "./FileBrowser.css";
import { useQuery } from "@tanstack/react-query";
import { Download, FileText, FolderOpen } from "lucide-react";
import type { ReactNode } from "react";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { bytes } from "../../lib/format";
import { reportUrl, runFileUrl } from "../../lib/links";
import { useParams } from "../../lib/params";
import { Empty } from "../../ui/Empty";
import { FileContent } from "../../ui/FileContent";
import { QueryResult } from "../../ui/QueryResult";

const MAX_SHOWN_BYTES = 1_000_000;

export function RunFiles({ runId }: { runId: string }) {
  return (
    <QueryResult query={useRead("list_run_files", { run_id: runId })}>
      {(list) => (
        <FileBrowser list={sortOutputsFirst(list)} urlOf={(path) => runFileUrl(runId, path)} sandbox="">
          Whatever this run's steps write to their output folders will be here.
        </FileBrowser>
      )}
    </QueryResult>
  );
}

function sortOutputsFirst(list: Schemas["FileList"]) {
  const rank = ({ path }: Schemas["File"]) => Number(!path.startsWith("execution/"));
  return { ...list, files: list.files.toSorted((a, b) => rank(a) - rank(b)) };
}

export function ReportPages({ workflow }: { workflow: string }) {
  return (
    <QueryResult query={useRead("list_report_pages", { workflow })}>
      {(list) => (
        <FileBrowser list={list} urlOf={(path) => reportUrl(workflow, path)} sandbox="allow-scripts">
          Pages that steps write to <code>db/reports/</code> will be here.
        </FileBrowser>
      )}
    </QueryResult>
  );
}

interface Props {
  list: Schemas["FileList"];
  urlOf: (path: string) => string;
  /** The iframe's sandbox attribute. It never includes allow-same-origin. */
  sandbox: "" | "allow-scripts";
  /** What to say if there are no files. */
  children: ReactNode;
}

function FileBrowser({ list: { files, truncated }, urlOf, sandbox, children }: Props) {
  const [params, update] = useParams();
  const file = files.find(({ path }) => path === params.get("path")) ?? files[0];
  if (!file) {
    return (
      <Empty icon={FolderOpen} title="No files yet">
        {children}
      </Empty>
    );
  }
  const folders = Map.groupBy(files, ({ path }) => path.slice(0, path.lastIndexOf("/") + 1));
  return (
    <div className="files">
      <nav aria-label="Files">
        {[...folders].map(([folder, files]) => (
          <div key={folder}>
            <div className="muted small truncate">{folder}</div>
            {files.map(({ path, size }) => (
              <button
                key={path}
                type="button"
                className="row"
                aria-current={path === file.path}
                onClick={() => update({ path })}
              >
                <FileText />
                <span className="truncate">{path.slice(folder.length)}</span>
                <span className="push muted small">{bytes(size)}</span>
              </button>
            ))}
          </div>
        ))}
        {truncated && <p className="muted small">Only the first {files.length} files are listed.</p>}
      </nav>
      <section aria-label="Preview">
        <header className="row">
          <code className="truncate">{file.path}</code>
          <a className="button push" href={urlOf(file.path)} download>
            <Download /> Download
          </a>
        </header>
        <Preview key={file.path + file.modified_at} file={file} url={urlOf(file.path)} sandbox={sandbox} />
      </section>
    </div>
  );
}

function Preview({ file, url, sandbox }: { file: Schemas["File"]; url: string; sandbox: string }) {
  if (/\.html?$/i.test(file.path)) return <iframe title={file.path} src={url} sandbox={sandbox} />;
  if (/\.(png|jpe?g|gif|webp|svg)$/i.test(file.path)) return <img alt={file.path} src={url} />;
  return file.size > MAX_SHOWN_BYTES ? <NotShown why="It is too large to show" /> : <Text file={file} url={url} />;
}

function Text({ file, url }: { file: Schemas["File"]; url: string }) {
  async function queryFn() {
    const reply = await fetch(url);
    if (!reply.ok) throw new Error(`The server could not read it (status ${reply.status}).`);
    return reply.text();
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
