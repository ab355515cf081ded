import { Plus, X } from "lucide-react";
import type { ControlProps, Option } from "../../forms/fields";
import { Button } from "../../ui/Button";
import { idFrom } from "./ids";

export interface Route {
  route_id: string;
  route_name?: string;
  condition?: string;
  next_step_id: string;
}

export const routesIn = (value: unknown) => (value ?? []) as Route[];

interface Props extends ControlProps {
  targets: Option[];
  /** The ids that are saved. Scripts and schedules may name them, so they do not follow a new name. */
  savedIds: string[];
}

/** The choices of a Route or Branch step. */
export function Choices({ value, onChange, targets, savedIds }: Props) {
  const routes = routesIn(value);
  function renamed(route: Route, route_name: string): Route {
    const others = routes.filter((each) => each !== route).map((each) => each.route_id);
    const isDerived = !route.route_id || route.route_id === idFrom(route.route_name ?? "", others);
    if (!isDerived || savedIds.includes(route.route_id)) return { ...route, route_name };
    return { ...route, route_name, route_id: route_name && idFrom(route_name, others) };
  }
  return (
    <>
      {routes.map((route, index) => {
        const name = `Choice ${index + 1}`;
        const bound = (key: keyof Route, label: string) => ({
          "aria-label": `${name}: ${label}`,
          "data-field": key,
          value: route[key] ?? "",
          onChange: ({ target: { value: text } }: { target: { value: string } }) =>
            onChange(routes.with(index, key === "route_name" ? renamed(route, text) : { ...route, [key]: text })),
        });
        return (
          <div key={name} className="choice">
            <span className="choice-number">{index + 1}</span>
            <input {...bound("route_name", "name")} placeholder="Name" />
            <input {...bound("route_id", "id")} placeholder="id" className="mono" required />
            <Button
              variant="quiet"
              icon={X}
              aria-label={`Remove choice ${index + 1}`}
              onClick={() => onChange(routes.toSpliced(index, 1))}
            />
            <select {...bound("next_step_id", "leads to")}>
              {targets.map(([id, label]) => (
                <option key={String(id)} value={String(id)}>
                  {label}
                </option>
              ))}
            </select>
            <input {...bound("condition", "when")} placeholder="When to take it" />
          </div>
        );
      })}
      <div>
        <Button icon={Plus} onClick={() => onChange([...routes, { route_id: "", next_step_id: "end" }])}>
          Add a choice
        </Button>
      </div>
    </>
  );
}
