import "./FindingText.css";
import { CircleAlert, TriangleAlert } from "lucide-react";
import { Badge } from "../../ui/Badge";
import { type Finding, type Plan, toneOf } from "../plan";
import { describeFinding } from "./wording";

interface Props {
  plan: Plan;
  finding: Finding;
  /** The step that is already named nearby. */
  within?: string;
}

/** One check finding: how serious it is, its step, and what to do. Its code is in the badge's tooltip. */
export function FindingText({ plan, finding, within }: Props) {
  const { code, severity, step_id } = finding;
  return (
    <span className="finding-text">
      <span className="row">
        <Badge tone={toneOf([finding])} icon={severity === "error" ? CircleAlert : TriangleAlert} title={code}>
          {severity === "error" ? "Error" : "Warning"}
        </Badge>
        {step_id && step_id !== within && <strong>{plan.title(step_id)}</strong>}
      </span>
      {describeFinding(finding, plan)}
    </span>
  );
}
