import { useMemo } from "react";
import { Link } from "wouter";
import type { ApiError } from "../../api/client";
import { useRead } from "../../api/queries";
import { stepLink } from "../../lib/links";
import { type Finding, Plan } from "../plan";
import { describeFinding } from "./wording";

/** A workflow's plan with its findings, for a page other than the canvas. */
export function usePlan(workflow: string, enabled = true) {
  const canvas = useRead("get_canvas", { workflow }, { enabled, refetchInterval: false }).data;
  return useMemo(() => canvas && new Plan(canvas), [canvas]);
}

interface Props {
  workflow: string;
  plan: Plan;
  findings: Finding[];
  onFollow?: () => void;
}

/** Check findings, each with a link to its step. */
export function LinkedFindings({ workflow, plan, findings, onFollow }: Props) {
  return findings.map((finding) => (
    <p key={finding.message}>
      {plan.has(finding.step_id) && (
        <>
          <Link href={stepLink(workflow, finding.step_id)} onClick={onFollow}>
            {plan.title(finding.step_id)}
          </Link>
          {": "}
        </>
      )}
      {describeFinding(finding, plan)}
    </p>
  ));
}

/** Returns a function that rewords the refusal of a run, if the run was refused because of the plan's errors. */
export function useRunRefusal(workflow: string, onFollow?: () => void) {
  const plan = usePlan(workflow);
  return (error: ApiError | null) => {
    const errors = plan?.findings.filter(({ severity }) => severity === "error") ?? [];
    if (!plan || !errors.some(({ code }) => code === error?.code)) return error;
    return { message: <LinkedFindings {...{ workflow, plan, onFollow }} findings={errors} /> };
  };
}
