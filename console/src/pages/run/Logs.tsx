import "./Logs.css";
import { useQuery } from "@tanstack/react-query";
import { useVirtualizer } from "@tanstack/react-virtual";
import { ChevronsDownUp, ChevronsUpDown, ScrollText } from "lucide-react";
import { type ReactNode, useCallback, useDeferredValue, useEffect, useMemo, useRef, useState } from "react";
import type { Schemas } from "../../api/client";
import { read, useRead } from "../../api/queries";
import { useOutline, useStepTitle } from "../../lib/labels";
import { useParams } from "../../lib/params";
import { isFinished } from "../../lib/status";
import { RouteFilter, useRouteFilter } from "../../routes/RouteFilter";
import { Button } from "../../ui/Button";
import { Empty } from "../../ui/Empty";
import { QueryResult } from "../../ui/QueryResult";
import { FilesRow, LineRow, VisitRow } from "./LogRow";
import { LogSearchBox } from "./LogSearchBox";
import { allRows, type Row, sectionsOf } from "./logRows";
import { searchRows } from "./logSearch";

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
  const searched = useDeferredValue(search).trim();
  const titleOf = useStepTitle(workflow, run_id);
  const rows = useMemo(
    () => sections && (searched ? searchRows(sections, searched, titleOf) : allRows(sections, isOpen)),
    [sections, searched, titleOf, isOpen],
  );
  const matches = useMemo(() => rows?.filter(({ match }) => match) ?? [], [rows]);
  const [matchIndex, setMatchIndex] = useState(0);
  const linkedVisit = useParams()[0].get("visit");
  const target = searched ? matches[matchIndex]?.key : linkedVisit;

  function onSearch(text: string) {
    setSearch(text);
    setMatchIndex(0);
  }

  function toggle(number: number) {
    const except = new Set(folding.except);
    if (!except.delete(number)) except.add(number);
    setFolding({ ...folding, except });
  }

  function draw(row: Row) {
    if (row.kind === "line") return <LineRow line={row.line} at={row.at} search={searched} />;
    if (row.kind === "files") return <FilesRow runId={run_id} files={row.files} search={searched} />;
    const open = Boolean(searched) || isOpen(row.visit);
    return (
      <VisitRow
        run={run}
        visit={row.visit}
        evaluating={row.evaluating}
        open={open}
        search={searched}
        onToggle={toggle}
      />
    );
  }

  return (
    <>
      <div className="log-tools">
        <RouteFilter workflow={workflow} runId={run_id}>
          <div className="row push">
            <LogSearchBox
              text={search}
              onText={onSearch}
              count={matches.length}
              current={matchIndex}
              onCurrent={setMatchIndex}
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
            <LogList rows={rows} draw={draw} target={target} follow={openedLive && !searched} />
          ) : (
            <Empty
              icon={ScrollText}
              title={
                searched ? "Nothing matches" : route ? "This run did not take that route" : "Nothing has happened yet"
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
  /** The key of the row to scroll to and mark: a linked visit, or the current match. */
  target: string | null | undefined;
  /** If the list is scrolled to its end, it stays there as rows are added. */
  follow: boolean;
}

/** A virtualized list: only the rows in view are in the DOM. */
function LogList({ rows, draw, target, follow }: ListProps) {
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
  // biome-ignore lint/correctness/useExhaustiveDependencies: it goes there once, and not whenever the rows change
  useEffect(() => {
    const index = rows.findIndex(({ key }) => key === target);
    if (index >= 0) list.scrollToIndex(index, { align: rows[index]?.kind === "visit" ? "start" : "center" });
  }, [target]);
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
              data-target={row.key === target}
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
