import { Plus } from "lucide-react";
import { useState } from "react";
import { useOutline } from "../../lib/labels";
import { ChoiceFields, type Values } from "../../routes/ChoiceFields";
import { ActionDialog, DialogButton } from "../../ui/ActionDialog";
import { Field } from "../../ui/Field";

const BLANK = {
  id: "",
  cron_expression: "0 9 * * MON-FRI",
  timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  route_selections: {} as Values,
  wait_for_human: false,
};

export function NewSchedule({ workflow }: { workflow: string }) {
  return (
    <DialogButton label="New schedule" icon={Plus} operation="create_schedule">
      {(close) => <NewScheduleDialog workflow={workflow} onClose={close} />}
    </DialogButton>
  );
}

function NewScheduleDialog({ workflow, onClose }: { workflow: string; onClose: () => void }) {
  const [schedule, setSchedule] = useState(BLANK);
  const routers = useOutline(workflow).data?.steps.filter(({ type }) => type === "routing") ?? [];
  const change = (changes: Partial<typeof BLANK>) => setSchedule({ ...schedule, ...changes });
  const text = (name: "id" | "cron_expression" | "timezone") => (
    <input required value={schedule[name]} onChange={({ target }) => change({ [name]: target.value })} />
  );
  return (
    <ActionDialog
      onClose={onClose}
      title="New schedule"
      submitLabel="Add it"
      operation="create_schedule"
      args={{ workflow, ...schedule, reason: `Added the schedule ${schedule.id} in the console.` }}
    >
      <Field label="Name">{text("id")}</Field>
      <Field label="When" hint="A cron expression: minute, hour, day, month and weekday.">
        {text("cron_expression")}
      </Field>
      <Field label="Time zone">{text("timezone")}</Field>
      <ChoiceFields
        steps={routers}
        values={schedule.route_selections}
        onChange={(route_selections) => change({ route_selections })}
      />
      <label className="row">
        <input
          type="checkbox"
          checked={schedule.wait_for_human}
          onChange={({ target }) => change({ wait_for_human: target.checked })}
        />
        Wait for a person where the plan asks one
      </label>
    </ActionDialog>
  );
}
