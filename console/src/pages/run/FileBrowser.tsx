import "./FileBrowser.css";
import { useQuery } from "@tanstack/react-query";
import { Download, FileQuestion, FileText, FolderOpen } from "lucide-react";
import type { ReactNode } from "react";
import { fileLink, type LinkedFolder, type Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { bytes } from "../../lib/format";
import { useParams } from "../../lib/params";
import { Empty } from "../../ui/Empty";
import { QueryResult } from "../../ui/QueryResult";
import { FilePreview, isPage } from "./FilePreview";

type File = Schemas["File"];
type Listing = Schemas["FileList"];

/** Half the time for which the server honours a link. */
const LINK_REFRESH_MS = 30 * 60_000;

export function RunFiles({ runId }: { runId: string }) {
  const isOutput = ({ path }: File) => Number(path.startsWith("execution/"));
  return (
    <QueryResult query={useRead("list_run_files", { run_id: runId })}>
      {({ files, truncated }) => (
        <FileBrowser
          folder={{ run_id: runId }}
          files={files.toSorted((a, b) => isOutput(b) - isOutput(a))}
          truncated={truncated}
          sandbox=""
        >
          Whatever this run's steps write to their output folders will be here.
        </FileBrowser>
      )}
    </QueryResult>
  );
}

/** A workflow's db/reports/ folder, newest first. Styles and images come after the pages that use them. */
export function ReportPages({ workflow }: { workflow: string }) {
  const order = (a: File, b: File) =>
    Number(isPage(b.path)) - Number(isPage(a.path)) || Date.parse(b.modified_at) - Date.parse(a.modified_at);
  return (
    <QueryResult query={useRead("list_report_pages", { workflow })}>
      {({ files, truncated }) => (
        <FileBrowser folder={{ workflow }} files={files.toSorted(order)} truncated={truncated} sandbox="allow-scripts">
          Pages that steps write to <code>db/reports/</code> will be here.
        </FileBrowser>
      )}
    </QueryResult>
  );
}

interface Props extends Listing {
  folder: LinkedFolder;
  /** The iframe's sandbox attribute. It never includes allow-same-origin. */
  sandbox: "" | "allow-scripts";
  /** What to say if there are no files. */
  children: ReactNode;
}

/** A list of files beside a preview of the one that the URL names, or else of the first. */
function FileBrowser({ folder, files, truncated, sandbox, children }: Props) {
  const [params, update] = useParams();
  const link = useQuery({
    queryKey: ["file-link", folder],
    queryFn: () => fileLink(folder),
    staleTime: LINK_REFRESH_MS,
    refetchInterval: LINK_REFRESH_MS,
  });
  const path = params.get("path") ?? files[0]?.path;
  if (!path) {
    return (
      <Empty icon={FolderOpen} title="No files yet">
        {children}
      </Empty>
    );
  }
  const file = files.find((each) => each.path === path);
  const url = link.data && link.data + path.split("/").map(encodeURIComponent).join("/");
  return (
    <div className="files">
      <FileList files={files} truncated={truncated} current={path} onSelect={(path) => update({ path })} />
      <section aria-label="Preview">
        <header className="row">
          <code className="truncate">{path}</code>
          <select aria-label="File" value={path} onChange={({ target }) => update({ path: target.value })}>
            {(file ? files : [{ path }, ...files]).map(({ path }) => (
              <option key={path} value={path}>
                {path}
              </option>
            ))}
          </select>
          {file && url && (
            <a className="button push" href={url} download>
              <Download /> Download
            </a>
          )}
        </header>
        {file ? (
          <QueryResult query={{ data: url, error: link.error }}>
            {(url) => <FilePreview key={file.path + file.modified_at} file={file} url={url} sandbox={sandbox} />}
          </QueryResult>
        ) : (
          <Empty icon={FileQuestion} title="There is no such file">
            {truncated ? "It is not among those listed." : "It has been removed, or has not been written yet."}
          </Empty>
        )}
      </section>
    </div>
  );
}

function FileList(props: Listing & { current: string; onSelect: (path: string) => void }) {
  const { files, truncated, current, onSelect } = props;
  const folders = Map.groupBy(files, ({ path }) => path.slice(0, path.lastIndexOf("/") + 1));
  return (
    <nav aria-label="Files">
      {[...folders].map(([folder, files]) => (
        <div key={folder}>
          <div className="muted small truncate">{folder}</div>
          {files.map(({ path, size }) => (
            <button
              key={path}
              type="button"
              className="row"
              aria-current={path === current}
              onClick={() => onSelect(path)}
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
  );
}
