import "./Logs.css";
import { useQuery } from "@tanstack/react-query";
import { useVirtualizer } from "@tanstack/react-virtual";
import { ChevronsDownUp, ChevronsUpDown, ScrollText } from "lucide-react";
import { type ReactNode, useCallback, useDeferredValue, useEffect, useMemo, useRef, useState } from "react";
import type { Schemas } from "../../api/client";
import { read, useRead } from "../../api/queries";
import { useOutline } from "../../lib/labels";
import { useParams } from "../../lib/params";
import { isFinished } from "../../lib/status";
import { RouteFilter, useRouteFilter } from "../../routes/RouteFilter";
import { Button } from "../../ui/Button";
import { Empty } from "../../ui/Empty";
import { QueryResult } from "../../ui/QueryResult";
import { FilesRow, LineRow, VisitRow } from "./LogRow";
import { type Row, rowsOf, sectionsOf } from "./logRows";

export function Logs({ run }: { run: Schemas["Run"] }) {
  const { workflow, run_id } = run;
  const { route } = useRouteFilter();
  // A long journal is read again only when the run has moved on from it.
  const query = useQuery({
    ...read("get_logs", { run_id, route }),
    refetchInterval: ({ state: { data } }) =>
      (data?.updated_at !== run.updated_at || data.status !== run.status) && 1000,
  });
  const files = useRead("list_run_files", { run_id }).data?.files;
  const outline = useOutline(workflow, run_id).data;
  const [openedLive] = useState(!isFinished(run.status));
  const [search, setSearch] = useState("");
  const [folding, setFolding] = useState({ open: true, except: new Set<number>() });
  const isOpen = useCallback(({ number }: Row["visit"]) => folding.open !== folding.except.has(number), [folding]);
  const sections = useMemo(
    () => query.data && sectionsOf(query.data, files ?? [], outline),
    [query.data, files, outline],
  );
  const words = useDeferredValue(search);
  const rows = useMemo(() => sections && rowsOf(sections, isOpen, words), [sections, isOpen, words]);

  function toggle(number: number) {
    const except = new Set(folding.except);
    if (!except.delete(number)) except.add(number);
    setFolding({ ...folding, except });
  }

  function draw(row: Row) {
    if (row.kind === "line") return <LineRow line={row.line} at={row.at} searched={Boolean(words)} />;
    if (row.kind === "files") return <FilesRow runId={run_id} files={row.files} />;
    return (
      <VisitRow run={run} visit={row.visit} evaluating={row.evaluating} open={isOpen(row.visit)} onToggle={toggle} />
    );
  }

  return (
    <>
      <div className="log-tools">
        <RouteFilter workflow={workflow} runId={run_id}>
          <div className="row push">
            <input
              type="search"
              aria-label="Search the logs"
              placeholder="Search the logs"
              value={search}
              onChange={({ target }) => setSearch(target.value)}
            />
            <Button
              icon={folding.open ? ChevronsDownUp : ChevronsUpDown}
              aria-label={folding.open ? "Collapse all" : "Expand all"}
              onClick={() => setFolding({ open: !folding.open, except: new Set() })}
            />
          </div>
        </RouteFilter>
      </div>
      <QueryResult query={{ data: rows, error: query.error }}>
        {(rows) =>
          rows.length ? (
            <LogList rows={rows} draw={draw} follow={openedLive && !words} />
          ) : (
            <Empty
              icon={ScrollText}
              title={
                words ? "Nothing matches" : route ? "This run did not take that route" : "Nothing has happened yet"
              }
            />
          )
        }
      </QueryResult>
    </>
  );
}

interface ListProps {
  rows: Row[];
  draw: (row: Row) => ReactNode;
  /** If the list is scrolled to its end, it stays there as rows are added. */
  follow: boolean;
}

/** A virtualized list: only the rows in view are in the DOM. */
function LogList({ rows, draw, follow }: ListProps) {
  const scroller = useRef<HTMLElement>(null);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((index: number) => rows[index]?.key ?? index, [rows]),
    estimateSize: () => 44,
    overscan: 10,
    anchorTo: follow ? "end" : "start",
    followOnAppend: follow,
    scrollEndThreshold: 80,
  });
  const linked = useParams()[0].get("visit");
  // biome-ignore lint/correctness/useExhaustiveDependencies: it goes there once, and not whenever the rows change
  useEffect(() => {
    const index = rows.findIndex(({ key }) => key === linked);
    if (index > 0) list.scrollToIndex(index, { align: "start" });
  }, [linked]);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it has to take the focus to be scrolled by keyboard
    <section ref={scroller} className="log" aria-label="Execution log" tabIndex={0}>
      <div style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ index, start }) => {
          const row = rows[index] as Row;
          return (
            <div
              key={row.key}
              ref={list.measureElement}
              data-index={index}
              data-child={Boolean(row.visit.parent_step_id)}
              data-linked={row.key === linked}
              style={{ translate: `0 ${start}px` }}
            >
              {draw(row)}
            </div>
          );
        })}
      </div>
    </section>
  );
}
