import { useCan } from "../../api/permissions";
import "./Builder.css";
import { useQuery } from "@tanstack/react-query";
import { ArrowUp, Sparkles, Square, SquarePen, X } from "lucide-react";
import { useEffect, useState } from "react";
import { useLocation } from "wouter";
import type { Schemas } from "../../api/client";
import { queryClient, read, useAction } from "../../api/queries";
import { PlanPage } from "../../canvas";
import { useDraft } from "../../lib/drafts";
import { builderLink } from "../../lib/links";
import { useParams } from "../../lib/params";
import { isActive } from "../../lib/status";
import { Button } from "../../ui/Button";
import { Empty } from "../../ui/Empty";
import { ErrorNotice } from "../../ui/Notice";
import { PageFill, Split } from "../../ui/Page";
import { showError } from "../../ui/Toasts";
import { Transcript } from "./Transcript";

export function BuilderToggle({ workflow }: { workflow: string }) {
  const [, navigate] = useLocation();
  const [params, update] = useParams();
  const open = params.has("builder");
  if (!useCan("send_builder_message")) return null;
  return (
    <Button
      icon={Sparkles}
      aria-expanded={open}
      onClick={() => (open ? update({ builder: null }) : navigate(builderLink(workflow)))}
    >
      Builder
    </Button>
  );
}

export function PlanWithBuilder({ workflow }: { workflow: string }) {
  const [params, update] = useParams();
  const mayBuild = useCan("send_builder_message");
  return (
    <Split>
      <PageFill>
        <PlanPage workflow={workflow} />
      </PageFill>
      {mayBuild && params.has("builder") && <Builder workflow={workflow} onClose={() => update({ builder: null })} />}
    </Split>
  );
}

function Builder({ workflow, onClose }: { workflow: string; onClose: () => void }) {
  const { data: chat, error } = useQuery({
    ...read("get_builder_chat", { workflow }),
    refetchInterval: ({ state }) => (isActive(state.data?.status) ? 300 : 3000),
  });
  const [newChat, setNewChat] = useState(false);
  const lastCall = chat?.lines?.findLast(({ role }) => role === "tool")?.seq;
  // Any call may have been an edit, which the canvas should show at once.
  useEffect(() => void (lastCall && queryClient.invalidateQueries()), [lastCall]);
  const shown = !newChat && chat?.run_id ? chat : undefined;
  const cancel = useAction("cancel_run");
  function startNewChat() {
    // The old chat's question must not stay in the inbox, where it could still be allowed.
    if (shown?.run_id && shown.status === "waiting") cancel.mutate({ run_id: shown.run_id }, { onError: showError });
    setNewChat(true);
  }
  return (
    <aside className="builder" aria-label="Builder">
      <header className="row">
        <h2>Builder</h2>
        <span className="push" />
        <Button
          variant="quiet"
          icon={SquarePen}
          aria-label="New chat"
          disabled={!shown || isActive(shown.status)}
          busy={cancel.isPending}
          onClick={startNewChat}
        />
        <Button variant="quiet" icon={X} aria-label="Close the builder" onClick={onClose} />
      </header>
      {shown ? (
        <Transcript chat={shown} />
      ) : (
        <Empty icon={Sparkles} title="What should this workflow do?">
          The builder edits the plan as you talk. Each edit is in the changelog, and it asks before it runs anything.
        </Empty>
      )}
      <Composer workflow={workflow} chat={shown} error={error} onSent={() => setNewChat(false)} newChat={newChat} />
    </aside>
  );
}

interface ComposerProps {
  workflow: string;
  chat: Schemas["Chat"] | undefined;
  error: Error | null;
  newChat: boolean;
  onSent: () => void;
}

function Composer({ workflow, chat, error, newChat, onSent }: ComposerProps) {
  const [message = "", setMessage] = useDraft<string>(workflow, "builder");
  const [send, stop] = [useAction("send_builder_message"), useAction("cancel_run")];
  const replying = isActive(chat?.status) ? chat?.run_id : null;
  const ready = Boolean(message.trim()) && !replying && !send.isPending;
  function onSuccess(chat: Schemas["Chat"]) {
    queryClient.setQueryData(read("get_builder_chat", { workflow }).queryKey, chat);
    setMessage(undefined);
    onSent();
  }
  const submit = () => ready && send.mutate({ workflow, message, new_chat: newChat }, { onSuccess });
  return (
    <footer className="stack">
      <ErrorNotice error={send.error ?? stop.error ?? error} />
      <div className="composer">
        <textarea
          aria-label="Message to the builder"
          placeholder="Describe a change, or ask about a run"
          value={message}
          onChange={({ target }) => setMessage(target.value || undefined)}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
            event.preventDefault();
            submit();
          }}
        />
        {replying ? (
          <Button
            icon={Square}
            aria-label="Stop"
            busy={stop.isPending}
            onClick={() => stop.mutate({ run_id: replying })}
          />
        ) : (
          <Button
            variant="primary"
            icon={ArrowUp}
            aria-label="Send"
            disabled={!ready}
            busy={send.isPending}
            onClick={submit}
          />
        )}
      </div>
    </footer>
  );
}
