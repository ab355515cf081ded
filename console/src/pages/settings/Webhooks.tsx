import { Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { call, type Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { FormDialog } from "../../forms/Forms";
import { useFields } from "../../forms/fields";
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

type Created = Schemas["NewWebhook"];

const SENDERS = { github: "GitHub", stripe: "Stripe", slack: "Slack", standard: "Standard Webhooks" };
const INTRO = "Another system starts this workflow by posting to a webhook's address. To change one, replace it.";

export function Webhooks({ workflow, drafts }: SectionProps) {
  const [created, setCreated] = useState<Created>();
  const add = (
    <DialogButton label="New webhook" icon={Plus} operation="create_webhook">
      {(close) => <WebhookDialog workflow={workflow} drafts={drafts} onDone={setCreated} onClose={close} />}
    </DialogButton>
  );
  return (
    <>
      {created && <NewWebhookNotice webhook={created} onClose={() => setCreated(undefined)} />}
      <QueryResult query={useRead("list_webhooks", { workflow })}>
        {({ webhooks }) => (
          <ListCard title="Webhooks" intro={INTRO} add={add}>
            {webhooks.map((webhook) => (
              <ListRow key={webhook.id} name={webhook.id} details={<WebhookFacts webhook={webhook} />}>
                <Confirm
                  label="Delete"
                  icon={Trash2}
                  variant="quiet"
                  title={`Delete the webhook ${webhook.id}?`}
                  submitLabel="Delete it"
                  operation="delete_webhook"
                  args={{ workflow, id: webhook.id }}
                  onDone={() => created?.id === webhook.id && setCreated(undefined)}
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
  onDone: (webhook: Created) => void;
  onClose: () => void;
}) {
  const { workflow, onDone, onClose } = props;
  const outline = useOutline(workflow).data;
  const groups = outline?.groups ?? [];
  const fields = useFields("create_webhook", {
    ...presetOverrides(outline),
    id: { label: "Name" },
    group_name: { label: "Group", hidden: !groups.length, options: groups.map(({ name }) => [name, name]) },
    signature: {
      label: "Signed by",
      hint: "",
      placeholder: "Nobody: it gets a token",
      options: Object.entries(SENDERS),
    },
    secret: { label: "Signing secret" },
  });
  return (
    <FormDialog
      title="New webhook"
      submitLabel="Add it"
      saved={{}}
      draftName={props.drafts}
      save={(given) => call("create_webhook", { ...given, workflow, id: String(given.id) }).then(onDone)}
      {...{ fields, onClose }}
    />
  );
}

function NewWebhookNotice({ webhook: { id, token, findings }, onClose }: { webhook: Created; onClose: () => void }) {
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
