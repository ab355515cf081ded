/** The forms for the parts of workflow.json, and for the objective. */
import { Checkboxes } from "../../forms/controls";
import { FormCard } from "../../forms/Forms";
import { type Overrides, useFields } from "../../forms/fields";
import { mergePatch } from "../../forms/mergePatch";
import { fieldsAt, nestedIn, valuesAt } from "./nestedFields";
import { saveEdit } from "./saving";
import type { SectionProps } from "./sections";
import { WorkflowId } from "./WorkflowId";

const model = (label: string) => ({ label, placeholder: "The server's default" });
const limit = (label: string, placeholder = "No limit") => ({ label, placeholder });

const WORDING: Overrides = {
  "models.high": model("High tier"),
  "models.medium": model("Medium tier"),
  "models.low": model("Low tier"),
  "models.builder": model("The builder"),
  "models.pulse": model("Pulse"),
  run_usd: limit("Limit for a run"),
  day_usd: limit("Limit for a day"),
  pulse_usd: limit("Limit for a pass of Pulse", "2"),
  comparison_usd: limit("Limit for a comparison", "5"),
  prices: { hint: "In dollars for a million tokens, by provider:model, for models with no published price." },
  urls: {
    label: "Addresses",
    hint: "Apprise URLs. Keep one that holds a password as a secret, and write secret:NAME.",
  },
  retry_seconds: { label: "Seconds before a retry" },
  model_limits: { label: "Token limits", hint: "By provider:model, in place of the published ones." },
  model_settings: { hint: 'By provider:model, as JSON such as {"temperature": 0}. A step\'s own settings win.' },
  destinations: { hint: "A folder, a URL such as s3://bucket/path, git+URL#branch, or secret:NAME." },
  keep: { label: "Newest backups to keep", hint: "At each destination.", placeholder: "10" },
  keep_hourly: { label: "Hours for which to keep one an hour", hint: "", placeholder: "24" },
  keep_daily: { label: "Days for which to keep one a day", hint: "", placeholder: "7" },
  keep_weekly: { label: "Weeks for which to keep one a week", hint: "", placeholder: "4" },
  targets: {
    label: "Pages",
    hint: "With none ticked, both are published.",
    control: (props) => <Checkboxes {...props} names={["report", "pulse"]} />,
  },
  label: { label: "Title" },
  oversight_mode: {
    label: "Fixes that Pulse applies by itself",
    hint: "",
    default: "supervised",
    options: [
      ["manual", "None"],
      ["supervised", "Those that replay proves"],
      ["autonomous", "Also those that a run must prove"],
    ],
  },
  max_step_visits: limit("Most visits to one step", "25"),
  max_concurrent_sub_agents: limit("Sub-agents at once", "8"),
  run_retention_count: { label: "Runs to keep" },
  run_retention_mb: limit("Megabytes of runs to keep", "10000"),
};

interface Props extends SectionProps {
  title: string;
  /** Where the form's object is in workflow.json. */
  path: string[];
  /** The fields to show, if not all. */
  only?: string[];
  intro?: string;
}

function ConfigForm({ workflow, files, drafts, title, path, only, intro }: Props) {
  const { data, error } = useFields("update_workflow_config", WORDING);
  const fields = data && fieldsAt(data, path).filter(({ key }) => only?.includes(key) ?? true);
  return (
    <FormCard
      title={title}
      operation="update_workflow_config"
      intro={() => intro && <p className="muted">{intro}</p>}
      fields={{ data: fields, error }}
      saved={valuesAt(files.config, path)}
      draftName={[...drafts, title]}
      save={(changes, before) =>
        saveEdit("update_workflow_config", workflow, `Edited "${title}"`, nestedIn(path, mergePatch(before, changes)))
      }
    />
  );
}

export function Objective({ workflow, files, drafts }: SectionProps) {
  const hint = "What this workflow is for, and what it must never do. Every agent and Pulse are given it.";
  return (
    <FormCard
      title="Objective"
      operation="write_soul"
      fields={useFields("write_soul", { text: { label: "Objective and constraints", hint, multiline: true } })}
      saved={{ text: files.soul.replaceAll("\r\n", "\n") || null }}
      draftName={drafts}
      save={(changes) => saveEdit("write_soul", workflow, "Edited the objective", changes)}
    />
  );
}

export function Models(props: SectionProps) {
  const intro = "Write provider:model, such as openai:gpt-4o. Each further line is a model to fall back to.";
  return (
    <>
      <ConfigForm {...props} title="Models" path={["capabilities", "models"]} intro={intro} />
      <ConfigForm {...props} title="Model options" path={["capabilities"]} only={["model_limits", "model_settings"]} />
    </>
  );
}

export function Budget(props: SectionProps) {
  return <ConfigForm {...props} title="Budget" path={["budget"]} intro="Limits on model spending, in US dollars." />;
}

export function Notifications(props: SectionProps) {
  const intro = "Where questions, failures and agents' messages are sent.";
  return <ConfigForm {...props} title="Notifications" path={["notifications"]} intro={intro} />;
}

export function Delivery(props: SectionProps) {
  const backups = "Where copies of the workflow and its data go.";
  const pages = "Where its report and Pulse's page are published. Whoever can read that place can read them.";
  return (
    <>
      <ConfigForm {...props} title="Backups" path={["backup"]} intro={backups} />
      <ConfigForm {...props} title="Publishing" path={["publish"]} intro={pages} />
    </>
  );
}

export function General(props: SectionProps) {
  const limits = ["max_step_visits", "max_concurrent_sub_agents", "run_retention_count", "run_retention_mb"];
  return (
    <>
      <ConfigForm {...props} title="General" path={[]} only={["label", "oversight_mode", ...limits]} />
      <ConfigForm {...props} title="Packages" path={["capabilities"]} only={["python_packages"]} />
      <WorkflowId {...props} />
    </>
  );
}
