import { Layers, RotateCw } from "lucide-react";
import { Link } from "wouter";
import type { Arguments, Schemas } from "../../api/client";
import { useCan } from "../../api/permissions";
import { useRead } from "../../api/queries";
import { dateTime, formatCount } from "../../lib/format";
import { useStepTitle } from "../../lib/labels";
import { runLink } from "../../lib/links";
import { useParams } from "../../lib/params";
import { ActionButton } from "../../ui/ActionButton";
import { Button } from "../../ui/Button";
import { Card } from "../../ui/Card";
import { Empty } from "../../ui/Empty";
import { PageBody } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { STATUSES, Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { showSuccess } from "../../ui/Toasts";
import { ChildProgress } from "./ChildProgress";

type Run = Schemas["Run"];
type Visit = Schemas["Visit"];
type Filter = NonNullable<Arguments<"list_child_runs">["status"]>;

const PAGE = 50;
const FILTERS: Filter[] = ["failed", "waiting", "running", "queued", "completed", "cancelled"];
const NOUNS: Record<string, string> = { for_each: "Item", parallel: "Branch", workflow: "Workflow" };

export const visitsWithChildren = (run: Run) => run.steps.filter((visit) => visit.children);

/** A run's items, branches or called workflow, for one visit and one page at a time. */
export function ChildRuns({ run }: { run: Run }) {
  const [params] = useParams();
  const visits = visitsWithChildren(run);
  const visit = visits.find(({ number }) => String(number) === params.get("visit")) ?? visits.at(-1);
  return <PageBody>{visit && <ChildrenOfVisit run={run} visit={visit} />}</PageBody>;
}

function ChildrenOfVisit({ run, visit }: { run: Run; visit: Visit }) {
  const { run_id } = run;
  const [params, update] = useParams();
  const status = FILTERS.find((each) => each === params.get("status"));
  // The address keeps the cursor of every page so far, because the server pages only forwards.
  const cursors = params.get("pages")?.split(".").map(Number) ?? [];
  const turnTo = (pages: number[]) => update({ pages: pages.join(".") });
  const args = { run_id, visit: visit.number, status, after: cursors.at(-1), limit: PAGE };
  const query = useRead("list_child_runs", args, { refetchInterval: 2000 });
  const { statuses, next_after } = query.data ?? { statuses: visit.children?.statuses ?? {} };
  return (
    <>
      <Card
        title={useStepTitle(run.workflow, run_id)(visit.step_id)}
        actions={
          <>
            <VisitChoice run={run} visit={visit} />
            <select
              aria-label="Status"
              value={status ?? ""}
              onChange={({ target }) => update({ status: target.value, pages: null })}
            >
              <option value="">Any status</option>
              {FILTERS.map((each) => (
                <option key={each} value={each}>
                  {STATUSES[each].label} ({formatCount(statuses[each] ?? 0)})
                </option>
              ))}
            </select>
            {!visit.reused && Boolean(statuses.failed) && <RetryAll run={run} visit={visit} />}
          </>
        }
      >
        <ChildProgress counts={{ total: visit.children?.total ?? 0, statuses }} />
      </Card>
      <QueryResult query={query}>{({ runs }) => <ChildTable runs={runs} noun={NOUNS[visit.type]} />}</QueryResult>
      {Boolean(next_after || cursors.length) && (
        <nav className="row push" aria-label="Pages">
          <span className="muted">Page {cursors.length + 1}</span>
          <Button disabled={!cursors.length} onClick={() => turnTo(cursors.slice(0, -1))}>
            Previous
          </Button>
          <Button disabled={!next_after} onClick={() => next_after && turnTo([...cursors, next_after])}>
            Next
          </Button>
        </nav>
      )}
    </>
  );
}

/** Resuming a run that this step failed retries its items and carries on. Otherwise only the items run again. */
function RetryAll({ run, visit }: { run: Run; visit: Visit }) {
  const [{ run_id }, button] = [run, { icon: RotateCw, children: "Retry all that failed" }];
  const lastFailure = run.steps.findLast(({ status, parent_step_id }) => status === "failed" && !parent_step_id);
  const stoppedHere = run.status === "failed" && visit === lastFailure;
  if (stoppedHere) return <ActionButton {...button} operation="resume_run" args={{ run_id }} />;
  return (
    <ActionButton
      {...button}
      operation="retry_child_runs"
      args={{ run_id, visit: visit.number }}
      onDone={({ retried }) =>
        showSuccess(`Trying ${formatCount(retried)} again. Steps that the run has already done are not repeated.`)
      }
    />
  );
}

function VisitChoice({ run, visit }: { run: Run; visit: Visit }) {
  const [, update] = useParams();
  const titleOf = useStepTitle(run.workflow, run.run_id);
  const visits = visitsWithChildren(run);
  if (visits.length < 2) return null;
  return (
    <select
      aria-label="Step"
      value={visit.number}
      onChange={({ target }) => update({ visit: target.value, status: null, pages: null })}
    >
      {visits.map(({ number, step_id }, index) => (
        <option key={number} value={number}>
          {index + 1}. {titleOf(step_id)}
        </option>
      ))}
    </select>
  );
}

function ChildTable({ runs, noun = "Run" }: { runs: Schemas["RunSummary"][]; noun?: string }) {
  const canRetry = useCan("resume_run") && runs.some(({ status }) => status === "failed");
  if (!runs.length) return <Empty icon={Layers} title="None to show" />;
  return (
    <div className="framed">
      <Table
        label="Child runs"
        rows={runs}
        rowKey={({ run_id }) => run_id}
        columns={[
          { name: noun, cell: ({ run_id, item_key }) => <Link href={runLink(run_id)}>{item_key || run_id}</Link> },
          { name: "Status", cell: ({ status }) => <Status status={status} /> },
          {
            name: "Error or question",
            kind: "wide",
            cell: ({ error_gist, questions }) => {
              const text = error_gist ?? questions[0]?.question;
              return text && <span className="child-error">{text}</span>;
            },
          },
          { name: "Updated", desktopOnly: true, cell: ({ updated_at }) => dateTime(updated_at) },
          canRetry && { name: "Actions", cell: (child) => child.status === "failed" && <Retry child={child} /> },
        ]}
      />
    </div>
  );
}

function Retry({ child: { run_id, item_key } }: { child: Schemas["RunSummary"] }) {
  return (
    <ActionButton
      operation="resume_run"
      args={{ run_id }}
      icon={RotateCw}
      aria-label={`Retry ${item_key}`}
      onDone={() => showSuccess(`${item_key} is being tried again.`, ["Follow it", runLink(run_id)])}
    >
      Retry
    </ActionButton>
  );
}

/** The progress of a run's latest step that has child runs, for its overview. */
export function ChildSummary({ run }: { run: Run }) {
  const titleOf = useStepTitle(run.workflow, run.run_id);
  const visit = visitsWithChildren(run).at(-1);
  if (!visit?.children) return null;
  return (
    <section>
      <div className="row">
        <h2 className="truncate">{titleOf(visit.step_id)}</h2>
        <Link href={runLink(run.run_id, "items")} className="push">
          Show all
        </Link>
      </div>
      <ChildProgress counts={visit.children} />
    </section>
  );
}
