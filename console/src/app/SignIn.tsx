import "./SignIn.css";
import { useState } from "react";
import { Button } from "../ui/Button";
import { Field } from "../ui/Field";
import { Notice } from "../ui/Notice";
import { tokenIn, type useLinkSignIn } from "./session";

export function SignIn({ signIn }: { signIn: ReturnType<typeof useLinkSignIn> }) {
  const [token, setToken] = useState("");
  const { error } = signIn;
  return (
    <main className="sign-in">
      <title>Sign in · Turnout</title>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          signIn.mutate(tokenIn(token));
        }}
      >
        <img src="/icon.svg" alt="" width={32} height={32} />
        <h1>Sign in to Turnout</h1>
        <p className="muted">
          Paste the sign-in link that you were given, or its token. If you run the server, <code>turnout serve</code>{" "}
          printed yours when it started.
        </p>
        <Field label="Access token">
          <input type="password" required value={token} onChange={(event) => setToken(event.target.value)} />
        </Field>
        {error && (
          <Notice tone="bad">
            {error.code === "unauthorized"
              ? "That token is not valid here. Ask an admin for a new link."
              : error.message}
          </Notice>
        )}
        <Button type="submit" variant="primary" busy={signIn.isPending}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
