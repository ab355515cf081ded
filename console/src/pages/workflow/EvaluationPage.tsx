import "./workflow.css";
import { Check, Gauge, Minus, TrendingDown, TrendingUp } from "lucide-react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { ShareChart } from "../../charts";
import { dayAndTime, percent } from "../../lib/format";
import { useStepTitle } from "../../lib/labels";
import { runLink, workflowLink } from "../../lib/links";
import { RouteChip, RouteName } from "../../routes/RouteChip";
import { RouteFilter, useRouteFilter } from "../../routes/RouteFilter";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Empty } from "../../ui/Empty";
import { Notice } from "../../ui/Notice";
import { PageBody } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { ScoreBadge } from "./ScoreBadge";

type Line = { route: Schemas["RouteScores"]; trend: Schemas["Trend"] };

const keyOf = ({ route, trend }: Line) => [route.routing_step_id, route.route_id, trend.step_id].join();

export function EvaluationPage({ workflow }: { workflow: string }) {
  const { route } = useRouteFilter();
  return (
    <PageBody>
      <RouteFilter workflow={workflow} />
      <QueryResult query={useRead("get_evaluations", { workflow, route })}>
        {({ routes }) => {
          const lines = routes.flatMap((route) => route.steps.map((trend) => ({ route, trend })));
          const ran = lines.filter(({ trend }) => trend.scores.length);
          if (!ran.length) {
            return (
              <Empty icon={Gauge} title={lines.length ? "No scores yet" : "Nothing evaluates this workflow"}>
                <Link href={workflowLink(workflow, "settings?section=evaluation")}>Evaluation steps</Link> score each
                run that completes.
              </Empty>
            );
          }
          return (
            <>
              <div className="cards">
                {ran.map(
                  (line) =>
                    line.trend.scored + line.trend.failed > 0 && (
                      <TrendCard key={keyOf(line)} workflow={workflow} {...line} />
                    ),
                )}
              </div>
              <Summary workflow={workflow} lines={ran} />
            </>
          );
        }}
      </QueryResult>
    </PageBody>
  );
}

function Summary({ workflow, lines }: { workflow: string; lines: Line[] }) {
  const titleOf = useStepTitle(workflow);
  return (
    <Card
      title="Every step, by route"
      beside={<span className="muted small">Skipped and failed steps count towards no figure</span>}
      flush
    >
      <Table
        label="Evaluation by route"
        rows={lines}
        rowKey={keyOf}
        columns={[
          {
            name: "Runs on",
            cell: ({ route }) => (
              <RouteName workflow={workflow} stepId={route.routing_step_id} routeId={route.route_id} />
            ),
          },
          { name: "Step", cell: ({ trend }) => titleOf(trend.step_id) },
          {
            name: "Applies to",
            kind: "wide",
            desktopOnly: true,
            cell: ({ trend }) => (
              <AppliesTo workflow={workflow} routes={trend.scores.at(-1)?.applies_to_routes ?? []} />
            ),
          },
          { name: "Scored", kind: "number", desktopOnly: true, cell: ({ trend }) => trend.scored },
          { name: "Skipped", kind: "number", desktopOnly: true, cell: ({ trend }) => trend.skipped },
          { name: "Failed", kind: "number", desktopOnly: true, cell: ({ trend }) => trend.failed },
          { name: "Mean", kind: "number", cell: ({ trend }) => trend.mean !== null && percent(trend.mean) },
        ]}
      />
    </Card>
  );
}

/** A step's routes, and whether the latest run took each. */
function AppliesTo({ workflow, routes }: { workflow: string; routes: Schemas["ApplicableRoute"][] }) {
  if (!routes.length) return <span className="muted">Every run</span>;
  return (
    <span className="row wrap applies-to">
      {routes.map(({ routing_step_id, route_id, taken }) => (
        <span key={`${routing_step_id}=${route_id}`} className="row small toned" data-tone={taken ? "good" : "neutral"}>
          <RouteChip workflow={workflow} stepId={routing_step_id} routeId={route_id} />
          {taken ? <Check /> : <Minus />}
          {taken ? "taken" : "not taken"}
        </span>
      ))}
    </span>
  );
}

function TrendCard({ workflow, route, trend }: Line & { workflow: string }) {
  const points = trend.scores.flatMap(({ run_id, at, score, max_score }) =>
    score !== null && max_score
      ? [{ label: dayAndTime(at), value: score / max_score, tip: `${score} / ${max_score}`, href: runLink(run_id) }]
      : [],
  );
  const change = Math.round((trend.change ?? 0) * 100);
  return (
    <Card
      title={useStepTitle(workflow)(trend.step_id)}
      beside={<RouteChip workflow={workflow} stepId={route.routing_step_id} routeId={route.route_id} />}
      actions={
        <>
          {change !== 0 && (
            <Badge
              tone={change > 0 ? "good" : "bad"}
              icon={change > 0 ? TrendingUp : TrendingDown}
              title="The latest score against the mean of the five before it"
            >
              {`${change > 0 ? "+" : "−"}${Math.abs(change)} points`}
            </Badge>
          )}
          <span className="muted">Latest</span>
          {trend.failed_in_a_row ? <Badge tone="bad">Failed</Badge> : <strong>{percent(trend.latest)}</strong>}
        </>
      }
    >
      {trend.failed_in_a_row > 0 && (
        <Notice tone="warn">
          The evaluator has failed on the last {trend.failed_in_a_row > 1 ? `${trend.failed_in_a_row} runs` : "run"}, so
          these scores are out of date. {trend.scores.findLast(({ status }) => status === "failed")?.reasoning}
        </Notice>
      )}
      <ShareChart points={points} />
      <details>
        <summary className="muted">Scores and reasoning</summary>
        <ul className="rows scores">
          {trend.scores.toReversed().map((score) => (
            <li key={score.run_id}>
              <div className="row wrap">
                <ScoreBadge score={score} />
                {score.changed?.map((what) => (
                  <Badge key={what}>{`New ${what}`}</Badge>
                ))}
                <AppliesTo workflow={workflow} routes={score.applies_to_routes} />
                <Link href={runLink(score.run_id)} className="push muted">
                  <Time at={score.at} />
                </Link>
              </div>
              {score.reasoning && <p className="multiline">{score.reasoning}</p>}
            </li>
          ))}
        </ul>
      </details>
    </Card>
  );
}
