import type { Schemas } from "../../api/client";
import { Notice } from "../../ui/Notice";
import { FindingText } from "../findings/FindingText";
import type { Plan } from "../plan";

type Flow = Schemas["FlowChange"];

const list = new Intl.ListFormat("en");

export function targetName(plan: Plan, stepId: string): string {
  if (stepId === "end") return "the end of the run";
  return plan.title(stepId);
}

/** What the dry run of an edit found: the new flow, the steps that lose an approval, and new errors. */
export function EditPreview({ plan, result: { preview, findings } }: { plan: Plan; result: Schemas["Edited"] }) {
  const flow = preview?.flow;
  if (!flow) return null;
  const names = (ids: string[]) => list.format(ids.map((id) => targetName(plan, id)));
  const errors = newErrors(findings, plan.findings);
  return (
    <>
      <ul aria-label="The new flow">
        {describe(plan, flow).map((line) => (
          <li key={line}>{line}</li>
        ))}
      </ul>
      {flow.lose_approval.length > 0 && (
        <Notice tone="warn">{names(flow.lose_approval)} will run without the approval that is needed now.</Notice>
      )}
      {flow.unreachable.length > 0 && <Notice tone="warn">No run will reach {names(flow.unreachable)}.</Notice>}
      {errors.map((finding) => (
        <Notice key={finding.message} tone="warn">
          <FindingText {...{ plan, finding }} />
        </Notice>
      ))}
    </>
  );
}

/** The errors among the findings that are not among the known ones. */
export function newErrors(findings: Schemas["Finding"][], known: Schemas["Finding"][]) {
  const keys = new Set(known.map(({ code, step_id }) => `${code}/${step_id}`));
  return findings.filter(({ severity, code, step_id }) => severity === "error" && !keys.has(`${code}/${step_id}`));
}

function describe(plan: Plan, { start_before, start_after, links }: Flow): string[] {
  const lines = links.flatMap(({ step_id, choice, after, on_failure }) => {
    const label = choice && plan.has(step_id) ? (plan.card(step_id).choices[choice] ?? choice) : choice;
    const source = label ? `“${label}” at ${targetName(plan, step_id)}` : targetName(plan, step_id);
    if (on_failure)
      return [`A failure of ${source} will ${after ? `lead to ${targetName(plan, after)}` : "not be handled"}.`];
    return after ? [`${source} will lead to ${targetName(plan, after)}.`] : [];
  });
  if (start_after === "end") return ["The plan will have no steps."];
  if (start_after !== start_before) lines.unshift(`Runs will start at ${targetName(plan, start_after)}.`);
  return lines.length ? lines : ["The flow of the other steps stays as it is."];
}
