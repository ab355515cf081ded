import { useOutline } from "../lib/labels";
import { Badge } from "../ui/Badge";
import { stepType } from "../ui/stepTypes";

interface Props {
  workflow: string;
  runId?: string;
  stepId: string | null | undefined;
  routeId: string | null | undefined;
}

/** A switch's choice by its name: teal for a route, violet for a branch. Nothing if there is no choice. */
export function RouteChip({ workflow, runId, stepId, routeId }: Props) {
  const step = useOutline(workflow, runId).data?.steps.find(({ id }) => id === stepId);
  if (!routeId) return null;
  const { label, tone, icon } = stepType(step?.type === "branch" ? "branch" : "routing");
  return (
    <Badge tone={tone} icon={icon} title={`${label}: ${stepId} = ${routeId}`}>
      {step?.routes.find((route) => route.route_id === routeId)?.route_name || routeId}
    </Badge>
  );
}

/** A route's chip, or a label for the runs that took no route. */
export function RouteName(props: Props) {
  const routed = useOutline(props.workflow).data?.steps.some(({ type }) => type === "routing");
  if (props.routeId) return <RouteChip {...props} />;
  return <span className="muted">{routed ? "Outside any route" : "Whole workflow"}</span>;
}
