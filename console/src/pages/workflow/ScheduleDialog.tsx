import { useQuery } from "@tanstack/react-query";
import { read } from "../../api/queries";
import { asId } from "../../canvas/editing/ids";
import { Checkboxes, isEmpty } from "../../forms/controls";
import { FormDialog } from "../../forms/Forms";
import { type ControlProps, type Overrides, useFields, type Values } from "../../forms/fields";
import { useOutline } from "../../lib/labels";
import { presetOverrides } from "../settings/presets";
import { saveEdit } from "../settings/saving";

const NEW_SCHEDULE = { cron_expression: "0 9 * * MON-FRI", timezone: Intl.DateTimeFormat().resolvedOptions().timeZone };

const WORDING: Overrides = {
  cron_expression: { label: "When", hint: "A cron expression: minute, hour, day, month and weekday. Or @daily." },
  timezone: { label: "Time zone", placeholder: "UTC" },
  enabled: { default: true },
  collision_policy: {
    label: "If its last run is still going",
    hint: "A run that waits does not count.",
    default: "skip",
    options: [
      ["skip", "Skip this time"],
      ["queue_latest", "Run once that has ended"],
    ],
  },
  pulse_review_only: { label: "Only review with Pulse", default: false },
};

interface Props {
  workflow: string;
  /** The settings of the schedule to edit. Without them, the dialog adds one. */
  schedule?: Values;
  onClose: () => void;
}

export function ScheduleDialog({ workflow, schedule, onClose }: Props) {
  const outline = useOutline(workflow).data;
  const groups = outline?.groups.map(({ name }) => name) ?? [];
  const fields = useFields("create_schedule", {
    ...WORDING,
    ...presetOverrides(outline, schedule),
    id: { label: "Name", hidden: Boolean(schedule) },
    group_names: {
      label: "Groups",
      hidden: !groups.length && isEmpty(schedule?.group_names),
      control: (props: ControlProps) => <Checkboxes {...props} names={groups} />,
    },
  });
  // A schedule that did not wait would fail at the plan's first question.
  const asks = outline?.steps.some(({ asks_person }) => asks_person);
  const preset = { ...NEW_SCHEDULE, ...(asks && { wait_for_human: true }) };
  function save(changes: Values) {
    const id = schedule?.id ?? asId(String(changes.id));
    return schedule
      ? saveEdit("update_schedule", workflow, `Edited the schedule ${id}`, { ...changes, id })
      : saveEdit("create_schedule", workflow, `Added the schedule ${id}`, { ...preset, ...changes, id });
  }
  return (
    <FormDialog
      title={schedule ? `Edit ${schedule.id}` : "New schedule"}
      submitLabel={schedule ? "Save" : "Add it"}
      intro={(values) => (
        <NextTimes cron={String(values.cron_expression ?? "")} zone={String(values.timezone ?? "UTC")} />
      )}
      saved={schedule ?? preset}
      draftName={[workflow, "settings", "schedule", String(schedule?.id ?? "")]}
      {...{ fields, save, onClose }}
    />
  );
}

/** What the expression that is being typed means, and when it is next due in its own zone. */
function NextTimes({ cron, zone }: { cron: string; zone: string }) {
  const { data, error } = useQuery({
    ...read("explain_cron", { cron_expression: cron, timezone: zone }, { refetchInterval: false }),
    placeholderData: (previous) => previous,
  });
  // The clock time is shown as the server wrote it, since a browser may not know the zone.
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "medium", timeZone: "UTC" });
  return (
    <div className="next-times" role="status">
      {error && <p className="muted">The next times appear here once the expression and the zone are valid.</p>}
      {data && <strong>{data.words}</strong>}
      {data?.times.map((at) => (
        <p key={at} className="muted">
          {format.format(new Date(`${at.slice(0, 19)}Z`))}
        </p>
      ))}
    </div>
  );
}
