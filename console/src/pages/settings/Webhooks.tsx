import { Pencil, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { call, type Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { FormDialog } from "../../forms/Forms";
import { useFields, type Values } from "../../forms/fields";
import { useOutline } from "../../lib/labels";
import { Confirm, DialogButton } from "../../ui/ActionDialog";
import { Button } from "../../ui/Button";
import { Facts } from "../../ui/Card";
import { Field } from "../../ui/Field";
import { Notice } from "../../ui/Notice";
import { QueryResult } from "../../ui/QueryResult";
import { ListCard, ListRow } from "./EntryList";
import { presetOverrides } from "./presets";
import type { SectionProps } from "./sections";

/** A webhook that has just been added or edited. Only a new one comes with its token. */
type Saved = Pick<Schemas["NewWebhook"], "id" | "token" | "findings">;

const SENDERS = { github: "GitHub", stripe: "Stripe", slack: "Slack", standard: "Standard Webhooks" };
const INTRO = "Another system starts this workflow by posting to a webhook's address.";

export function Webhooks({ workflow, drafts }: SectionProps) {
  const [saved, setSaved] = useState<Saved>();
  // A token cannot be shown again, so it stays on the page when its webhook is edited.
  const onDone = (next: Saved) => setSaved(next.id === saved?.id ? { ...next, token: saved.token } : next);
  const dialog = { workflow, drafts, onDone };
  const add = (
    <DialogButton label="New webhook" icon={Plus} operation="create_webhook">
      {(close) => <WebhookDialog {...dialog} onClose={close} />}
    </DialogButton>
  );
  return (
    <>
      {saved && <SavedNotice webhook={saved} onClose={() => setSaved(undefined)} />}
      <QueryResult query={useRead("list_webhooks", { workflow })}>
        {({ webhooks }) => (
          <ListCard title="Webhooks" intro={INTRO} add={add}>
            {webhooks.map((webhook) => (
              <ListRow key={webhook.id} name={webhook.id} details={<WebhookFacts webhook={webhook} />}>
                <DialogButton label="Edit" icon={Pencil} variant="quiet" operation="update_webhook">
                  {(close) => <WebhookDialog {...dialog} webhook={webhook} onClose={close} />}
                </DialogButton>
                <Confirm
                  label="Delete"
                  icon={Trash2}
                  variant="quiet"
                  title={`Delete the webhook ${webhook.id}?`}
                  submitLabel="Delete it"
                  operation="delete_webhook"
                  args={{ workflow, id: webhook.id }}
                  onDone={() => saved?.id === webhook.id && setSaved(undefined)}
                >
                  <p>Its address stops working at once. This cannot be undone.</p>
                </Confirm>
              </ListRow>
            ))}
          </ListCard>
        )}
      </QueryResult>
    </>
  );
}

function WebhookFacts({ webhook }: { webhook: Schemas["Webhook"] }) {
  const { path, signature, secret, route_selections, human_inputs, group_name, wait_for_human } = webhook;
  const decided = Object.entries({ ...route_selections, ...human_inputs }).map((pair) => pair.join(": "));
  return (
    <Facts
      facts={[
        ["Address", <code key="address">{location.origin + path}</code>],
        ["Checks", signature ? `The signature of ${SENDERS[signature]}, with the secret ${secret}` : "Its token"],
        ["Decides", decided.join(", ")],
        ["Group", group_name],
        ["Questions", wait_for_human && "Wait for a person"],
      ]}
    />
  );
}

function WebhookDialog(props: {
  workflow: string;
  drafts: string[];
  /** The webhook to edit. Without it, the dialog adds one. */
  webhook?: Schemas["Webhook"];
  onDone: (webhook: Saved) => void;
  onClose: () => void;
}) {
  const { workflow, webhook, onDone, onClose } = props;
  const outline = useOutline(workflow).data;
  const groups = outline?.groups ?? [];
  const fields = useFields("create_webhook", {
    ...presetOverrides(outline, webhook),
    id: { label: "Name", hidden: Boolean(webhook) },
    group_name: {
      label: "Group",
      hidden: !groups.length && !webhook?.group_name,
      options: groups.map(({ name }) => [name, name]),
    },
    signature: {
      label: "Signed by",
      hint: "",
      placeholder: "Nobody: it gets a token",
      options: Object.entries(SENDERS),
    },
    secret: {
      label: "Signing secret",
      hint: "The name of the secret that the sender signs with. Store it under Secrets.",
    },
  });
  async function save({ wait_for_human: waits, ...given }: Values) {
    const args = { ...given, ...(waits !== undefined && { wait_for_human: Boolean(waits) }), workflow };
    if (!webhook) return onDone(await call("create_webhook", { ...args, id: String(given.id) }));
    const { findings } = await call("update_webhook", { ...args, id: webhook.id });
    onDone({ id: webhook.id, token: null, findings });
  }
  return (
    <FormDialog
      title={webhook ? `Edit ${webhook.id}` : "New webhook"}
      submitLabel={webhook ? "Save" : "Add it"}
      intro={() =>
        webhook && <p className="muted">Its address stays the same{!webhook.signature && ", and so does its token"}.</p>
      }
      saved={webhook ?? {}}
      draftName={[...props.drafts, webhook?.id ?? ""]}
      {...{ fields, save, onClose }}
    />
  );
}

function SavedNotice({ webhook: { id, token, findings }, onClose }: { webhook: Saved; onClose: () => void }) {
  return (
    <>
      {token && (
        <Notice tone="good">
          <div className="stack">
            <Field label={`Token of ${id}`} hint="Send it as Authorization: Bearer TOKEN. It is shown only this once.">
              <input readOnly size={60} className="mono" value={token} onFocus={({ target }) => target.select()} />
            </Field>
            <div>
              <Button onClick={onClose}>Done</Button>
            </div>
          </div>
        </Notice>
      )}
      {findings.map(({ message }) => (
        <Notice key={message} tone="warn">
          {message}
        </Notice>
      ))}
    </>
  );
}
