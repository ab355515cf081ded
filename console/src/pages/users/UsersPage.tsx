import { KeyRound, Pencil, Plus, Trash2, Users } from "lucide-react";
import { useState } from "react";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { sentenceCase } from "../../lib/format";
import { Confirm, DialogButton } from "../../ui/ActionDialog";
import { Button } from "../../ui/Button";
import { Empty } from "../../ui/Empty";
import { Field } from "../../ui/Field";
import { Notice } from "../../ui/Notice";
import { PageBody, PageHeader } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { Table } from "../../ui/Table";
import { AddUserDialog, EditUserDialog } from "./UserDialog";

type Account = Schemas["Account"];
type NewToken = Schemas["NewToken"];

export function UsersPage() {
  const [issued, setIssued] = useState<NewToken>();
  const add = (
    <DialogButton label="Add a user" icon={Plus} operation="add_user">
      {(close) => <AddUserDialog onDone={setIssued} onClose={close} />}
    </DialogButton>
  );
  return (
    <>
      <PageHeader title="Users" actions={add} />
      <PageBody>
        {issued && <SignInLink key={issued.token} user={issued} onClose={() => setIssued(undefined)} />}
        <QueryResult query={useRead("list_users", {})}>
          {({ users }) =>
            users.length ? (
              <div className="framed">
                <Table
                  label="Users"
                  rows={users}
                  rowKey={({ name }) => name}
                  columns={[
                    { name: "Name", cell: ({ name }) => <strong>{name}</strong> },
                    { name: "Role", cell: ({ role }) => sentenceCase(role) },
                    {
                      name: "Workflows",
                      kind: "wide",
                      cell: ({ workflows }) => workflows?.join(", ") ?? "All workflows",
                    },
                    { name: "Contact", desktopOnly: true, cell: reachedBy },
                    { name: "Actions", cell: (user) => <Actions user={user} onIssued={setIssued} /> },
                  ]}
                />
              </div>
            ) : (
              <Empty icon={Users} title="No users yet">
                One person alone needs no account. Add a colleague, and they get their own sign-in link and role.
              </Empty>
            )
          }
        </QueryResult>
      </PageBody>
    </>
  );
}

const reachedBy = ({ notify, slack_id, email }: Account) => [notify, slack_id, email].filter(Boolean).join(", ");

function SignInLink({ user: { name, token }, onClose }: { user: NewToken; onClose: () => void }) {
  return (
    <Notice tone="good">
      <div className="stack">
        <Field label={`Sign-in link for ${name}`} hint="Give it to them alone. It is shown only this once.">
          <input
            readOnly
            size={90}
            className="mono"
            value={`${location.origin}/#token=${token}`}
            onFocus={({ target }) => target.select()}
          />
        </Field>
        <div>
          <Button onClick={onClose}>Done</Button>
        </div>
      </div>
    </Notice>
  );
}

function Actions({ user, onIssued }: { user: Account; onIssued: (user: NewToken) => void }) {
  const { name } = user;
  return (
    <div className="row">
      <DialogButton label="Edit" icon={Pencil} variant="quiet" operation="update_user">
        {(close) => <EditUserDialog user={user} onClose={close} />}
      </DialogButton>
      <Confirm
        label="New link"
        icon={KeyRound}
        variant="quiet"
        title={`Give ${name} a new sign-in link?`}
        submitLabel="Make a new link"
        operation="reset_user"
        args={{ name }}
        onDone={onIssued}
      >
        <p>Their old link stops working, and they are signed out everywhere at once.</p>
      </Confirm>
      <Confirm
        label="Remove"
        icon={Trash2}
        variant="quiet"
        title={`Remove ${name}?`}
        submitLabel="Remove them"
        operation="remove_user"
        args={{ name }}
      >
        <p>They are signed out everywhere at once. What they did stays on record under their name.</p>
      </Confirm>
    </div>
  );
}
