import "./compare.css";
import { GitCompareArrows } from "lucide-react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { cost } from "../../lib/format";
import { workflowLink } from "../../lib/links";
import { useParams } from "../../lib/params";
import { Card } from "../../ui/Card";
import { Empty } from "../../ui/Empty";
import { PageBody } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { ComparisonResults } from "./ComparisonResults";
import { NewComparison } from "./NewComparison";

/** One comparison, which is the latest unless the URL names another, above the list of all. */
export function ComparePage({ workflow }: { workflow: string }) {
  const [params, update] = useParams();
  return (
    <PageBody>
      <div className="row wrap">
        <span className="muted">Try other models, settings or prompts on the same inputs, with no effects.</span>
        <div className="push">
          <NewComparison workflow={workflow} onStarted={(id) => update({ id })} />
        </div>
      </div>
      <QueryResult query={useRead("list_comparisons", { workflow })}>
        {({ comparisons }) => {
          const shown = params.get("id") ?? comparisons[0]?.run_id;
          if (!shown) {
            return (
              <Empty icon={GitCompareArrows} title="No comparisons yet">
                A comparison shows each variant's scores, cost and time, and the inputs on which it differs.
              </Empty>
            );
          }
          return (
            <>
              <ComparisonResults key={shown} workflow={workflow} runId={shown} />
              {comparisons.length > 1 && <History workflow={workflow} comparisons={comparisons} />}
            </>
          );
        }}
      </QueryResult>
    </PageBody>
  );
}

function History({ workflow, comparisons }: { workflow: string; comparisons: Schemas["ComparisonSummary"][] }) {
  return (
    <Card title="Latest comparisons" flush>
      <Table
        label="Latest comparisons"
        rows={comparisons}
        rowKey={({ run_id }) => run_id}
        columns={[
          {
            name: "Variants",
            kind: "wide",
            cell: ({ run_id, variants }) => (
              <Link className="row-link" href={workflowLink(workflow, `compare?id=${encodeURIComponent(run_id)}`)}>
                {variants.map(({ name }) => name).join(", ")}
              </Link>
            ),
          },
          { name: "Status", cell: ({ status }) => <Status status={status} /> },
          { name: "Started", cell: ({ created_at }) => <Time at={created_at} /> },
          { name: "Inputs", kind: "number", cell: (each) => `${each.finished_count} / ${each.input_count}` },
          { name: "Spent", kind: "number", cell: ({ usage }) => cost(usage) },
        ]}
      />
    </Card>
  );
}
