import "./workflow.css";
import { History, Undo2 } from "lucide-react";
import { useState } from "react";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { asText, plural } from "../../lib/format";
import { actorName } from "../../lib/labels";
import { useParams } from "../../lib/params";
import { Confirm } from "../../ui/ActionDialog";
import { Badge } from "../../ui/Badge";
import { TextDiff } from "../../ui/Diff";
import { Empty } from "../../ui/Empty";
import { FileCard } from "../../ui/FileCard";
import { Notice } from "../../ui/Notice";
import { PageBody } from "../../ui/Page";
import { Pager } from "../../ui/Pager";
import { QueryResult } from "../../ui/QueryResult";
import { Time } from "../../ui/Time";
import { showSuccess } from "../../ui/Toasts";

const PAGE = 30;

export function ChangelogPage({ workflow }: { workflow: string }) {
  const before = useParams()[0].get("before");
  return (
    <PageBody>
      <QueryResult query={useRead("get_changelog", { workflow, before_change_id: before, limit: PAGE })}>
        {({ entries, earlier, reverted_by, unreadable }) =>
          entries.length || Object.keys(unreadable).length ? (
            <>
              {Object.entries(unreadable).map(([changeId, problem]) => (
                <Notice key={changeId} tone="warn">
                  One entry cannot be read, and is left out. {problem}
                </Notice>
              ))}
              <ul className="rows framed">
                {entries.toReversed().map((entry, index) => (
                  <Change
                    key={entry.change_id}
                    workflow={workflow}
                    entry={entry}
                    reverted={entry.change_id in reverted_by}
                    first={index === 0}
                  />
                ))}
              </ul>
              <Pager older={earlier ? [entries[0]?.change_id, ...Object.keys(unreadable)].sort()[0] : undefined} />
            </>
          ) : (
            <Empty icon={History} title="No changes yet">
              Each edit made here, by the builder, by Pulse or through the API is listed with its reason, and can be
              reverted. Edits to the files by hand are not.
            </Empty>
          )
        }
      </QueryResult>
    </PageBody>
  );
}

interface ChangeProps {
  workflow: string;
  entry: Schemas["ChangelogEntry"];
  reverted: boolean;
  /** The newest entry starts open. */
  first: boolean;
}

function Change({ workflow, entry, reverted, first }: ChangeProps) {
  const { change_id, reason, actor, time, diff, revertible } = entry;
  const [open, setOpen] = useState(first);
  const text = (value: unknown) => (value === null ? "" : asText(value));
  return (
    <li>
      <details className="entry" open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>
          <strong className="change-reason">{reason}</strong>
          <Badge>{actorName(actor)}</Badge>
          {reverted && (
            <Badge tone="warn" icon={Undo2}>
              Reverted
            </Badge>
          )}
          <span className="push muted">
            {plural(diff.length, "difference")} · <Time at={time} />
          </span>
        </summary>
        {open && (
          <div className="stack">
            {diff.map(({ file, path, before, after }) => {
              const name = [file, ...path].join(" › ");
              return (
                <FileCard key={name} name={name}>
                  <TextDiff before={text(before)} after={text(after)} />
                </FileCard>
              );
            })}
            <div className="row">
              <code className="muted truncate">{change_id}</code>
              {revertible && !reverted && (
                <span className="push">
                  <Confirm
                    label="Revert"
                    icon={Undo2}
                    title="Revert this change?"
                    submitLabel="Revert it"
                    operation="revert_change"
                    args={{ workflow, change_id, reason: `Reverted: ${reason}`.slice(0, 4000) }}
                    onDone={({ change_id }) =>
                      showSuccess(change_id ? "The change was reverted." : "There was nothing left to revert.")
                    }
                  >
                    <p>
                      It is undone as a new change, and later edits stay. Runs that have already started keep their
                      plan.
                    </p>
                  </Confirm>
                </span>
              )}
            </div>
          </div>
        )}
      </details>
    </li>
  );
}
