import "./Notice.css";
import { CircleAlert, CircleCheck, Info } from "lucide-react";
import type { ReactNode } from "react";
import type { Tone } from "./Badge";

/** A message in a coloured box. The tone "bad" makes it an alert for screen readers. */
export function Notice({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  const Icon = tone === "good" ? CircleCheck : tone === "bad" || tone === "warn" ? CircleAlert : Info;
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}

export function ErrorNotice({ error }: { error: { message: ReactNode } | null | undefined }) {
  return error ? <Notice tone="bad">{error.message}</Notice> : null;
}
