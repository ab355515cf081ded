import { Coins } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { BarChart, Meter } from "../../charts";
import { compact, cost, decimalsFor, formatCount, percent, plural, sentenceCase, usd, utcDay } from "../../lib/format";
import { useStepTitle } from "../../lib/labels";
import { RouteName } from "../../routes/RouteChip";
import { RouteFilter, useRouteFilter } from "../../routes/RouteFilter";
import { Card, Stat, Stats } from "../../ui/Card";
import { Empty } from "../../ui/Empty";
import { Notice } from "../../ui/Notice";
import { PageBody } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { Table } from "../../ui/Table";

type Usage = Schemas["Usage"];
type Props = { workflow: string; runId?: string };

const inputOf = (usage: Usage) => usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens;

/** A workflow's costs, or one run's. */
export function CostsPage({ workflow, runId }: Props) {
  const { route } = useRouteFilter();
  return (
    <PageBody>
      <RouteFilter workflow={workflow} runId={runId} />
      <QueryResult query={useRead("get_costs", { workflow, run_id: runId, route })}>
        {(costs) =>
          costs.total.calls ? (
            <Costs workflow={workflow} runId={runId} costs={costs} filtered={Boolean(route)} />
          ) : (
            <Empty icon={Coins} title={route ? "No model calls on this route" : "No model calls yet"}>
              Scripts and switches cost nothing. Each call that an agent makes is counted here.
            </Empty>
          )
        }
      </QueryResult>
    </PageBody>
  );
}

function Costs({ workflow, runId, costs, filtered }: Props & { costs: Schemas["Costs"]; filtered: boolean }) {
  const { total } = costs;
  // One precision for the whole page, so that rows can be added up by eye.
  const decimals = decimalsFor(
    ...[costs.by_route, costs.by_step, costs.by_model, costs.by_phase].flat().map(({ usd }) => usd),
  );
  const shared = { total, decimals };
  const titleOf = useStepTitle(workflow, runId);
  return (
    <>
      <Stats>
        <Stat label={filtered ? "Route subtotal" : "Total"} note={!runId && "Since the first run"}>
          {cost(total, decimals)}
        </Stat>
        <Stat label="Model calls">{formatCount(total.calls)}</Stat>
        <Stat label="Input tokens" note={`${percent(total.cache_read_tokens / (inputOf(total) || 1))} read from cache`}>
          {compact(inputOf(total))}
        </Stat>
        <Stat label="Output tokens">{compact(total.output_tokens)}</Stat>
      </Stats>
      {total.unpriced_calls > 0 && (
        <Notice tone="warn">
          The dollar figures leave out {plural(total.unpriced_calls, "call")} with no known price. Prices can be set in{" "}
          <code>workflow.json</code>.
        </Notice>
      )}
      {!runId && <Daily days={costs.by_day} />}
      <div className="cards">
        <div className="stack">
          <Breakdown by="Route" rows={costs.by_route} {...shared} id={(row) => `${row.route_step_id}=${row.route_id}`}>
            {(row) => <RouteName workflow={workflow} runId={runId} stepId={row.route_step_id} routeId={row.route_id} />}
          </Breakdown>
          <Breakdown by="Model" rows={costs.by_model} {...shared} id={(row) => row.model}>
            {(row) => <code>{row.model}</code>}
          </Breakdown>
          <Breakdown by="Phase" rows={costs.by_phase} {...shared} id={(row) => row.phase}>
            {(row) => sentenceCase(row.phase)}
          </Breakdown>
        </div>
        <Breakdown by="Step" rows={costs.by_step} {...shared} id={(row) => row.step_id}>
          {(row) => titleOf(row.step_id)}
        </Breakdown>
      </div>
    </>
  );
}

function Daily({ days }: { days: Schemas["DayUsage"][] }) {
  const [span, setSpan] = useState(30);
  const byDay = new Map(days.map((usage) => [usage.day, usage]));
  const decimals = decimalsFor(...days.map(({ usd }) => usd));
  const points = Array.from({ length: span }, (_, index) => {
    const day = new Date(Date.now() - (span - 1 - index) * 86_400_000).toISOString().slice(0, 10);
    const usage = byDay.get(day);
    const tip = usage ? `${cost(usage, decimals)}, ${plural(usage.calls, "call")}` : "No calls";
    return { label: utcDay(day), value: usage?.usd ?? 0, tip };
  });
  const picker = (
    <select aria-label="Period" value={span} onChange={({ target }) => setSpan(Number(target.value))}>
      {[7, 30, 90, 365].map((count) => (
        <option key={count} value={count}>{`Last ${count} days`}</option>
      ))}
    </select>
  );
  return (
    <Card title="Spend by day" beside={<span className="muted small">UTC</span>} actions={picker}>
      <BarChart label="Spend by day" points={points} format={(amount) => usd(amount, decimals)} />
    </Card>
  );
}

interface BreakdownProps<Row> {
  by: string;
  rows: Row[];
  total: Usage;
  decimals: number;
  id: (row: Row) => string;
  children: (row: Row) => ReactNode;
}

function Breakdown<Row extends Usage>({ by, rows, total, decimals, id, children }: BreakdownProps<Row>) {
  return (
    <div className="framed">
      <Table
        label={`Costs by ${by.toLowerCase()}`}
        rows={rows.toSorted((a, b) => b.usd - a.usd)}
        rowKey={id}
        columns={[
          { name: by, kind: "wide", cell: children },
          { name: "Calls", kind: "number", cell: (row) => formatCount(row.calls) },
          {
            name: "Tokens",
            kind: "number",
            desktopOnly: true,
            cell: (row) => compact(inputOf(row) + row.output_tokens),
          },
          { name: "Cost", kind: "number", cell: (row) => cost(row, decimals) },
          { name: "Share", desktopOnly: true, cell: (row) => <Meter share={row.usd / (total.usd || 1)} /> },
        ]}
      />
    </div>
  );
}
