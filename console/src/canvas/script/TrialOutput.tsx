import { useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { fileLink, type Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { bytes } from "../../lib/format";
import { runFileLink, runLink } from "../../lib/links";
import { isActive } from "../../lib/status";
import { FilePreview } from "../../pages/run/FilePreview";
import { entriesOf, linesOf } from "../../pages/run/logLines";
import { ErrorNotice } from "../../ui/Notice";
import { Status } from "../../ui/Status";

const MAX_LINES = 50;
const MAX_FILES = 10;

/** What a trial's step printed, how it ended, and the files that it wrote. */
export function TrialOutput({ log, stepId }: { log: Schemas["RunLog"]; stepId: string }) {
  const visit = log.steps.findLast((each) => each.step_id === stepId && !each.reused);
  // A failed visit's end only repeats its output and the error above it.
  const entries = visit ? entriesOf(visit).filter(({ kind }) => kind !== "VisitEnded") : [];
  const lines = entries.flatMap((entry) =>
    linesOf(entry).map((line, part) => ({ ...line, key: `${entry.seq}.${part}` })),
  );
  const shown = lines.filter(({ folded }) => !folded);
  return (
    <>
      <div className="row">
        <span role="status">
          <Status status={log.status} />
        </span>
        <Link href={runLink(log.run_id, "logs")} className="small push">
          {shown.length > MAX_LINES ? "Open the whole log" : "Open the log"}
        </Link>
      </div>
      <ErrorNotice error={log.error && { message: log.error_gist ?? log.error.message }} />
      {shown.slice(-MAX_LINES).map(({ key, label, name, text }) => (
        <div key={key}>
          <h3 className="muted small">
            {label} {name}
          </h3>
          <pre>{text}</pre>
        </div>
      ))}
      {visit && !isActive(log.status) && <Files runId={log.run_id} folder={`execution/${visit.folder_name}/`} />}
    </>
  );
}

function Files({ runId, folder }: { runId: string; folder: string }) {
  const listing = useRead("list_run_files", { run_id: runId }, { refetchInterval: false });
  const base = useQuery({ queryKey: ["file-link", { run_id: runId }], queryFn: () => fileLink({ run_id: runId }) });
  const files = listing.data?.files.filter(({ path }) => path.startsWith(folder)) ?? [];
  return (
    <>
      <ErrorNotice error={listing.error ?? base.error} />
      {files.slice(0, MAX_FILES).map((file) => (
        <div key={file.path} className="trial-file">
          <h3>
            <Link href={runFileLink(runId, file.path)}>{file.path.slice(folder.length)}</Link>{" "}
            <span className="muted small">{bytes(file.size)}</span>
          </h3>
          {base.data && (
            <FilePreview
              file={file}
              url={base.data + file.path.split("/").map(encodeURIComponent).join("/")}
              sandbox=""
            />
          )}
        </div>
      ))}
      {files.length > MAX_FILES && <Link href={runLink(runId, "files")}>See all {files.length} files</Link>}
    </>
  );
}
