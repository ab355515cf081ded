import { Undo2 } from "lucide-react";
import type { Schemas } from "../../api/client";
import { useCan } from "../../api/permissions";
import { useDraft } from "../../lib/drafts";
import { plural, sentenceCase } from "../../lib/format";
import { actorName } from "../../lib/labels";
import { ActionDialog, DialogButton } from "../../ui/ActionDialog";
import { Badge, type Tone } from "../../ui/Badge";
import { Field } from "../../ui/Field";
import { Notice } from "../../ui/Notice";
import { Time } from "../../ui/Time";
import { Answer } from "../inbox/Answer";
import { Evidence, Fix, Summary } from "./FindingDetails";

type Finding = Schemas["PulseFinding"];

const STATUSES: Record<Finding["status"], [string, Tone]> = {
  open: ["Open", "bad"],
  awaiting_approval: ["Fix awaits approval", "warn"],
  awaiting_verification: ["Fix applied, awaiting a run", "busy"],
  resolved: ["Resolved", "good"],
  dismissed: ["Dismissed", "neutral"],
};

const ASKING: [string, Tone] = ["Pulse needs an answer", "warn"];

export function FindingCard({ workflow, finding }: { workflow: string; finding: Finding }) {
  const mayDecide = useCan("approve_fix");
  const { id, status, module, check_id, occurrences, first_seen, fix, history, question } = finding;
  const [words, tone] = question ? ASKING : STATUSES[status];
  return (
    <article className="decision framed" aria-label={`Finding ${id}`}>
      <div className="stack">
        <div className="row wrap">
          <Badge tone={tone}>{words}</Badge>
          <span className="muted small">
            {sentenceCase(module)} · {sentenceCase(check_id.replaceAll("-", " "))} · seen {plural(occurrences, "time")},
            first <Time at={first_seen} />
          </span>
          <Actions finding={finding} />
        </div>
        <Summary workflow={workflow} finding={finding} />
        {question && (
          <Notice tone="warn">{question.text} A model reads your answer, so never type a secret's value here.</Notice>
        )}
        {fix && <Fix fix={fix} />}
        <Evidence workflow={workflow} finding={finding} />
        {history.length > 0 && (
          <details>
            <summary className="muted">History of this finding ({id})</summary>
            <ul className="notes">
              {history.toReversed().map(({ at, actor, text }) => (
                <li key={at}>
                  {text}{" "}
                  <span className="muted">
                    {actorName(actor)}, <Time at={at} />
                  </span>
                </li>
              ))}
            </ul>
          </details>
        )}
      </div>
      {mayDecide && fix?.question_id && (
        <Answer key={fix.question_id} question={{ id: fix.question_id, options: ["approve", "reject"] }} />
      )}
      {question && <Answer key={question.id} question={{ id: question.id, options: [] }} />}
    </article>
  );
}

function Actions({ finding: { id, status, fix } }: { finding: Finding }) {
  return (
    <div className="row push">
      {status !== "resolved" && status !== "dismissed" && (
        <DialogButton label="Dismiss" variant="quiet" operation="dismiss_finding">
          {(close) => (
            <ReasonDialog
              title="Dismiss this finding?"
              submitLabel="Dismiss it"
              operation="dismiss_finding"
              findingId={id}
              onClose={close}
            >
              It is closed with no change to the workflow, and reopens if it happens again.
            </ReasonDialog>
          )}
        </DialogButton>
      )}
      {fix?.change_id && (
        <DialogButton label="Revert" icon={Undo2} operation="revert_fix">
          {(close) => (
            <ReasonDialog
              title="Revert this fix?"
              submitLabel="Revert it"
              operation="revert_fix"
              findingId={id}
              onClose={close}
            >
              The fix is taken out of the workflow, and the finding is reopened.
            </ReasonDialog>
          )}
        </DialogButton>
      )}
    </div>
  );
}

interface ReasonProps {
  title: string;
  submitLabel: string;
  operation: "dismiss_finding" | "revert_fix";
  findingId: string;
  onClose: () => void;
  children: string;
}

function ReasonDialog({ findingId, children, ...dialog }: ReasonProps) {
  const [reason = "", setReason] = useDraft<string>("", dialog.operation, findingId);
  return (
    <ActionDialog
      {...dialog}
      args={{ finding_id: findingId, reason: reason.trim() || undefined }}
      onDone={() => setReason(undefined)}
    >
      <p>{children}</p>
      <Field label="Why (optional)">
        <input value={reason} onChange={({ target }) => setReason(target.value)} />
      </Field>
    </ActionDialog>
  );
}
