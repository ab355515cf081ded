import "./RunFilters.css";
import { useState } from "react";
import type { Arguments } from "../../api/client";
import { useRead } from "../../api/queries";
import { useParams } from "../../lib/params";
import { Button } from "../../ui/Button";

type Filters = Pick<Arguments<"list_runs">, "status" | "group_name" | "text" | "since" | "before">;

const PARAMETERS = ["status", "group", "search", "from", "to"];

const STATUSES: Record<NonNullable<Filters["status"]>, string> = {
  unresolved: "Needs attention",
  failed: "Failed",
  waiting: "Waiting",
  running: "Running or interrupted",
  queued: "Queued",
  completed: "Completed",
  cancelled: "Cancelled",
};

/** The filters in the URL, as arguments of list_runs. Both dates are inclusive, and in the browser's time zone. */
export function useRunFilters(): { filters: Filters; filtered: boolean } {
  const [params] = useParams();
  const filters = {
    status: params.get("status") as Filters["status"],
    group_name: params.get("group"),
    text: params.get("search")?.trim() || null,
    since: midnight(params.get("from"), 0),
    before: params.get("before") ?? midnight(params.get("to"), 1),
  };
  return { filters, filtered: PARAMETERS.some((name) => params.has(name)) };
}

/** The start of the day that is `daysLater` after a YYYY-MM-DD date, or null if the date is not valid. */
function midnight(day: string | null, daysLater: number): string | null {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + daysLater);
  return date.getFullYear() >= 1970 ? date.toISOString() : null;
}

/** The controls that narrow a list of runs. Only one workflow's list has a choice of group. */
export function RunFilters({ workflow }: { workflow?: string }) {
  const [params, update] = useParams();
  const { filtered } = useRunFilters();
  const [resets, setResets] = useState(0);
  const outline = useRead("get_outline", { workflow: workflow ?? "" }, { enabled: Boolean(workflow) });
  const groups = outline.data?.groups ?? [];
  // The controls keep their own state, because the URL changes a moment later than a keystroke.
  const control = (name: string) => ({
    defaultValue: params.get(name) ?? "",
    onChange: ({ target }: { target: { value: string } }) =>
      update({ [name]: target.value, before: null }, { replace: true }),
  });
  function clear() {
    update(Object.fromEntries([...PARAMETERS, "before"].map((name) => [name, null])), { replace: true });
    setResets(resets + 1);
  }
  return (
    <search key={resets} className="row wrap run-filters" aria-label="Filter the runs">
      <input type="search" aria-label="Search the runs" placeholder="Search ids and errors" {...control("search")} />
      <select aria-label="Status" {...control("status")}>
        <option value="">Any status</option>
        {Object.entries(STATUSES).map(([status, label]) => (
          <option key={status} value={status}>
            {label}
          </option>
        ))}
      </select>
      {groups.length > 0 && (
        <select aria-label="Group" {...control("group")}>
          <option value="">Any group</option>
          {groups.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
      <label className="row muted">
        From <input type="date" max="9999-12-30" {...control("from")} />
      </label>
      <label className="row muted">
        To <input type="date" max="9999-12-30" {...control("to")} />
      </label>
      {filtered && (
        <Button variant="quiet" onClick={clear}>
          Clear
        </Button>
      )}
    </search>
  );
}
