import "./RouteFilter.css";
import { Route } from "lucide-react";
import type { ReactNode } from "react";
import { useOutline } from "../lib/labels";
import { useParams } from "../lib/params";

/** The route filter in the URL: as an operation's argument, and as a query string for links to other tabs. */
export function useRouteFilter() {
  const [params, update] = useParams();
  const [stepId, routeId] = [params.get("switch"), params.get("route")];
  return {
    route: stepId && routeId ? { [stepId]: routeId } : undefined,
    search: stepId && routeId ? `?${new URLSearchParams({ switch: stepId, route: routeId })}` : "",
    isOn: (step: string, route: string) => step === stepId && route === routeId,
    choose: (step: string | null, route: string | null) => update({ switch: step, route, before: null }),
  };
}

/** The filter for a page that knows nothing of branches. Anything but a route of a routing step counts as no filter. */
export function useRoutingFilter(workflow: string) {
  const filter = useRouteFilter();
  const routers = useOutline(workflow).data?.steps.filter(({ type }) => type === "routing");
  const applies = routers?.some(({ id, routes }) => routes.some(({ route_id }) => filter.isOn(id, route_id)));
  return { ...filter, route: applies ? filter.route : undefined };
}

interface Props {
  workflow: string;
  runId?: string;
  /** Leaves out branches, for a page that can only be filtered by route. */
  routesOnly?: boolean;
  children?: ReactNode;
}

/** The filter bar: a button for each route, and a dropdown for the choices of branches. */
export function RouteFilter({ workflow, runId, routesOnly, children }: Props) {
  const [anyFilter, routingFilter] = [useRouteFilter(), useRoutingFilter(workflow)];
  const { route, isOn, choose } = routesOnly ? routingFilter : anyFilter;
  const choices = (useOutline(workflow, runId).data?.steps ?? []).flatMap((step) =>
    step.routes.map(({ route_id, route_name }) => ({ step, id: route_id, name: route_name || route_id })),
  );
  const routes = choices.filter(({ step }) => step.type === "routing");
  const branches = routesOnly ? [] : choices.filter(({ step }) => step.type === "branch");
  const branch = branches.findIndex(({ step, id }) => isOn(step.id, id));
  if (!routes.length && !branches.length && !route && !children) return null;
  return (
    <div className="row wrap">
      <fieldset className="pills row" aria-label="Filter by route">
        {(choices.length > 0 || route) && (
          <button type="button" aria-pressed={!route} onClick={() => choose(null, null)}>
            All
          </button>
        )}
        {routes.map(({ step, id, name }) => (
          <button
            key={`${step.id}=${id}`}
            type="button"
            data-tone="route"
            aria-pressed={isOn(step.id, id)}
            onClick={() => (isOn(step.id, id) ? choose(null, null) : choose(step.id, id))}
          >
            <Route />
            {name}
          </button>
        ))}
        {branches.length > 0 && (
          <select
            aria-label="Filter by branch"
            data-tone="branch"
            data-on={branch >= 0}
            value={branch}
            onChange={({ target }) => {
              const chosen = branches[Number(target.value)];
              choose(chosen?.step.id ?? null, chosen?.id ?? null);
            }}
          >
            <option value={-1}>Any branch</option>
            {branches.map(({ step, id, name }, index) => (
              <option key={`${step.id}=${id}`} value={index}>{`${step.id}: ${name}`}</option>
            ))}
          </select>
        )}
      </fieldset>
      {children}
    </div>
  );
}
