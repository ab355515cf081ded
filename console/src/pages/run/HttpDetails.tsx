import { useState } from "react";
import type { Arguments, Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { formatCount } from "../../lib/format";
import { QueryResult } from "../../ui/QueryResult";

const SHOWN_CHARACTERS = 200_000;

/** A button that shows a recorded request's headers and bodies. They are fetched only when it is pressed. */
export function HttpDetails({ request }: { request: Arguments<"get_http_request"> }) {
  const [open, setOpen] = useState(false);
  const query = useRead("get_http_request", request, { enabled: open, refetchInterval: false });
  return (
    <>
      <button type="button" className="muted small link-button" aria-expanded={open} onClick={() => setOpen(!open)}>
        {open ? "Hide headers and bodies" : "Show headers and bodies"}
      </button>
      {open && (
        <QueryResult query={query}>
          {(details) => (
            <>
              <Message title="Request" message={details.request} />
              {details.response && <Message title="Response" message={details.response} />}
              {!details.complete && !details.gap && (
                <div className="muted small">The response was cut off here, or the script read no further.</div>
              )}
            </>
          )}
        </QueryResult>
      )}
    </>
  );
}

function Message({ title, message: { headers, body, size } }: { title: string; message: Schemas["HttpMessage"] }) {
  const head = headers.map(([name, value]) => `${name}: ${value}`).join("\n");
  const text = body?.slice(0, SHOWN_CHARACTERS) ?? `[${formatCount(size)} bytes that are not text]`;
  return (
    <section aria-label={title}>
      <div className="muted small">{title}</div>
      <pre>{[head, text].filter(Boolean).join("\n\n") || "Nothing was sent."}</pre>
      {body && body.length > SHOWN_CHARACTERS && (
        <div className="muted small">
          This is the start of {formatCount(size)} bytes. <code>turnout logs --request</code> prints them all.
        </div>
      )}
    </section>
  );
}
