import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { HeartPulse } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { read } from "../../api/queries";
import { cost, formatCount, plural, sentenceCase } from "../../lib/format";
import { workflowLink } from "../../lib/links";
import { RouteFilter, useRoutingFilter } from "../../routes/RouteFilter";
import { ActionButton } from "../../ui/ActionButton";
import { Badge, type Tone } from "../../ui/Badge";
import { Card, Facts, Stat, Stats } from "../../ui/Card";
import { Empty } from "../../ui/Empty";
import { Markdown } from "../../ui/Markdown";
import { Notice } from "../../ui/Notice";
import { PageBody } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { Time } from "../../ui/Time";
import { FindingCard } from "./FindingCard";

type Pass = Schemas["PassReport"];

const PASSES: Record<Pass["status"], Tone> = {
  queued: "neutral",
  running: "busy",
  completed: "good",
  incomplete: "warn",
};

const OVERSIGHT: Record<string, string> = {
  manual: "Every fix waits for you",
  supervised: "Proved fixes are applied",
  autonomous: "Unproved fixes are applied too",
};

const isUnderWay = ({ status }: Pass) => status === "queued" || status === "running";

export function PulsePage({ workflow }: { workflow: string }) {
  const [closed, setClosed] = useState(false);
  const { route, isOn } = useRoutingFilter(workflow);
  const query = useQuery({
    ...read("get_pulse_state", { workflow, include_closed: closed }, { refetchInterval: 2000 }),
    placeholderData: keepPreviousData,
  });
  const reviewing = query.data?.passes.some(isUnderWay);
  return (
    <PageBody>
      <RouteFilter workflow={workflow} routesOnly>
        <div className="row push pulse-tools">
          <label className="row">
            <input type="checkbox" checked={closed} onChange={({ target }) => setClosed(target.checked)} />
            Show closed findings
          </label>
          <ActionButton operation="trigger_pulse" args={{ workflow }} icon={HeartPulse} busy={reviewing}>
            Review now
          </ActionButton>
        </div>
      </RouteFilter>
      <p className="muted">Pulse reviews the runs that have ended, reports what went wrong, and proposes fixes.</p>
      <QueryResult query={query}>
        {({ passes, findings: all, backlog, oversight_mode, requested_because, has_model }) => {
          // A finding with no route is about what the routes share, so it concerns this one too.
          const findings = all.filter(({ routes }) => !route || !routes.length || routes.some((pair) => isOn(...pair)));
          const elsewhere = all.length - findings.length;
          return (
            <>
              <Stats>
                <Stat label="Findings">{formatCount(findings.length)}</Stat>
                <Stat label="Runs to review" note={requested_because}>
                  {formatCount(backlog)}
                </Stat>
                <Stat label="Last review">{passes[0] ? <Time at={passes[0].started_at} /> : "None yet"}</Stat>
                <Stat
                  label="Oversight"
                  note={oversight_mode ? OVERSIGHT[oversight_mode] : "The workflow does not load."}
                >
                  {sentenceCase(oversight_mode ?? "unknown")}
                </Stat>
              </Stats>
              {!has_model && (
                <Notice tone="warn">
                  Pulse has no model, so it reports failures but drafts no fixes. Choose one under{" "}
                  <Link href={workflowLink(workflow, "settings?section=models")}>Settings, Models</Link>.
                </Notice>
              )}
              {passes.filter(isUnderWay).map((pass) => (
                <UnderWay key={pass.pass_id} pass={pass} />
              ))}
              {findings.map((finding) => (
                <FindingCard key={finding.id} workflow={workflow} finding={finding} />
              ))}
              {elsewhere > 0 && <Notice>The filter hides {plural(elsewhere, "finding")} on other routes.</Notice>}
              {!all.length && (
                <Empty icon={HeartPulse} title={passes.length ? "No open findings" : "Pulse has not looked yet"}>
                  When Pulse finds a fault it appears here, with a fix that has been tried on past runs.
                </Empty>
              )}
              {passes.length > 0 && (
                <Card title="Reviews" flush>
                  <ul className="rows">
                    {passes.map((pass) => (
                      <PassRow key={pass.pass_id} pass={pass} />
                    ))}
                  </ul>
                </Card>
              )}
            </>
          );
        }}
      </QueryResult>
    </PageBody>
  );
}

/** What a pass that has not ended is waiting for, with a way to stop it. */
function UnderWay({ pass: { pass_id, status, waiting_for } }: { pass: Pass }) {
  return (
    <Notice>
      <div className="row wrap">
        {waiting_for ? (
          <span>
            A review is waiting for {waiting_for.model}, which it asked <Time at={waiting_for.since} />.
          </span>
        ) : (
          <span>A review is {status}.</span>
        )}
        <ActionButton operation="cancel_run" args={{ run_id: pass_id }}>
          Cancel the review
        </ActionButton>
      </div>
    </Notice>
  );
}

function PassRow({ pass }: { pass: Pass }) {
  const { status, started_at, reviewed_run_ids, usage, requested_because, worklist, results, notes, problems } = pass;
  const reviewed = `Reviewed ${plural(reviewed_run_ids.length, "run")}${pass.has_model ? "" : ", with no model"}`;
  const reviews = Object.entries({ ...worklist, ...results });
  return (
    <li>
      <details className="entry">
        <summary>
          <Badge tone={PASSES[status]}>{sentenceCase(status)}</Badge>
          <span className="truncate">{problems[0] ?? (isUnderWay(pass) ? "Under way" : reviewed)}</span>
          <span className="push muted">
            {cost(usage)} · <Time at={started_at} />
          </span>
        </summary>
        <div className="stack">
          {problems.length > 0 && <Notice tone="warn">{problems.join("\n")}</Notice>}
          <Facts
            facts={[
              ["Asked for", requested_because],
              ...reviews.map(([module, text]): [string, React.ReactNode] => [
                sentenceCase(module),
                <Markdown key={module}>{text}</Markdown>,
              ]),
              ["Notes", notes.join(" ")],
              ["Model calls", formatCount(usage.calls)],
            ]}
          />
        </div>
      </details>
    </li>
  );
}
