import { useQuery } from "@tanstack/react-query";
import { Ban } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { read } from "../../api/queries";
import { cost, decimalsFor, duration, formatCount, percent, usd } from "../../lib/format";
import { useStepTitle } from "../../lib/labels";
import { runLink } from "../../lib/links";
import { ActionButton } from "../../ui/ActionButton";
import { Badge, type Tone } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { TextDiff } from "../../ui/Diff";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { QueryResult } from "../../ui/QueryResult";
import { Status } from "../../ui/Status";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";

type Comparison = Schemas["Comparison"];
type Variant = Schemas["VariantSummary"];
type Result = Schemas["VariantResult"];

const POLL_MS = 1500;
const SOURCES: Record<Comparison["source"], string> = { cases: "saved cases", runs: "runs", variables: "rows" };

const isUnderWay = (comparison?: Comparison) => ["queued", "running", "interrupted"].includes(comparison?.status ?? "");

export function ComparisonResults({ workflow, runId }: { workflow: string; runId: string }) {
  const query = useQuery({
    ...read("get_comparison", { run_id: runId }),
    refetchInterval: ({ state }) => isUnderWay(state.data) && POLL_MS,
  });
  return (
    <QueryResult query={query}>
      {(comparison) => (
        <>
          <ErrorNotice error={comparison.error} />
          <Figures workflow={workflow} comparison={comparison} />
          {comparison.variants.some(({ inconclusive }) => inconclusive) && (
            <Notice tone="warn">An input that is inconclusive for one variant counts in no variant's figures.</Notice>
          )}
          {comparison.inputs.length > 0 && <Inputs comparison={comparison} />}
        </>
      )}
    </QueryResult>
  );
}

function Figures({ workflow, comparison }: { workflow: string; comparison: Comparison }) {
  const { run_id, variants, finished_count, input_count } = comparison;
  const titleOf = useStepTitle(workflow);
  const evaluators = [...new Set(variants.flatMap(({ scores }) => scores.map(({ step_id }) => step_id)))];
  const decimals = decimalsFor(...variants.map(({ usd_per_case }) => usd_per_case ?? 0));
  const figure = (name: string, cell: Column<Variant>["cell"]): Column<Variant> => ({
    name,
    kind: "number",
    cell: (variant) => variant.cases > 0 && cell(variant),
  });
  return (
    <Card
      title="Variants"
      beside={
        <>
          <Status status={comparison.status} />
          <span className="muted small">
            {formatCount(finished_count)} of {formatCount(input_count)} {SOURCES[comparison.source]} · Spent{" "}
            {cost(comparison.usage)} · <Time at={comparison.created_at} />
          </span>
        </>
      }
      actions={
        isUnderWay(comparison) && (
          <ActionButton operation="cancel_run" args={{ run_id }} icon={Ban}>
            Stop
          </ActionButton>
        )
      }
      flush
    >
      <Table
        label="Variants"
        rows={variants}
        rowKey={({ name }) => name}
        columns={[
          { name: "Variant", kind: "wide", cell: ({ name }) => <strong title={name}>{name}</strong> },
          { name: "Cases", kind: "number", cell: ({ cases }) => formatCount(cases) },
          figure("Completed", ({ completed }) => formatCount(completed)),
          ...evaluators.map((id) => figure(titleOf(id), (variant) => scoreOf(variant, id))),
          figure("Gates passed", ({ gates, gates_passed }) => gates > 0 && `${gates_passed} / ${gates}`),
          figure("Cost a case", ({ usd_per_case }) =>
            usd_per_case === null ? "Unpriced" : usd(usd_per_case, decimals),
          ),
          figure("Median time", ({ median_seconds }) => duration((median_seconds ?? 0) * 1000)),
          figure("Changed", (variant) => (variant === variants[0] ? "Baseline" : formatCount(variant.changed.length))),
        ]}
      />
    </Card>
  );
}

function scoreOf({ scores, cases }: Variant, stepId: string) {
  const score = scores.find(({ step_id }) => step_id === stepId);
  return score && percent(score.mean) + (score.cases < cases ? ` of ${score.cases}` : "");
}

function noteOn({ status, changes }: Result): [string, Tone] | undefined {
  if (status !== "completed") return [status, status === "failed" ? "bad" : "warn"];
  return changes?.length ? ["changed", "busy"] : undefined;
}

function Inputs({ comparison }: { comparison: Comparison }) {
  const [all, setAll] = useState(false);
  const shown = comparison.inputs.filter(({ results }) => all || results.some(noteOn));
  return (
    <Card
      title={all ? "All inputs" : "Inputs that differ"}
      actions={
        <label className="row">
          <input type="checkbox" checked={all} onChange={({ target }) => setAll(target.checked)} />
          Show all inputs
        </label>
      }
      flush
    >
      <ul className="rows compared-inputs">
        {shown.map((input) => (
          <InputRow key={input.name} input={input} comparison={comparison} />
        ))}
        {!shown.length && <li className="muted">Every variant did the same as the baseline on every input.</li>}
      </ul>
    </Card>
  );
}

/** Diffs are worked out only once the row is opened, since a comparison may have a thousand rows. */
function InputRow({ input, comparison }: { input: Schemas["InputResult"]; comparison: Comparison }) {
  const [open, setOpen] = useState(false);
  const results = input.results.map((result, index) => ({ result, name: comparison.variants[index]?.name ?? "" }));
  return (
    <li>
      <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>
          <span>{input.name}</span>
          {results.map(({ result, name }) => {
            const note = noteOn(result);
            return note && <Badge key={name} tone={note[1]}>{`${name}: ${note[0]}`}</Badge>;
          })}
        </summary>
        {open && (
          <div className="stack">
            {comparison.source === "runs" && <Link href={runLink(input.name)}>Open the recorded run</Link>}
            {results.map((each) => (
              <VariantDetails key={each.name} {...each} />
            ))}
          </div>
        )}
      </details>
    </li>
  );
}

function VariantDetails({ name, result }: { name: string; result: Result }) {
  const scores = Object.entries(result.scores ?? {}).map(([id, share]) => `${id} ${percent(share)}`);
  const spent = [result.usd === null ? "Unpriced" : usd(result.usd ?? 0), duration((result.seconds ?? 0) * 1000)];
  return (
    <div className="stack">
      <div className="row wrap">
        <strong>{name}</strong>
        {result.status !== "inconclusive" && <span className="muted small">{[...scores, ...spent].join(" · ")}</span>}
      </div>
      {result.reason && <Notice tone="warn">{result.reason}</Notice>}
      {result.changes?.map(({ subject, baseline, variant }) => (
        <div key={subject}>
          <code>{subject}</code>
          <TextDiff before={baseline ?? ""} after={variant ?? ""} />
        </div>
      ))}
    </div>
  );
}
