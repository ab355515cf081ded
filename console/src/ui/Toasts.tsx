import "./Toasts.css";
import { X } from "lucide-react";
import { useSyncExternalStore } from "react";
import { Link } from "wouter";
import { Button } from "./Button";
import { Notice } from "./Notice";

interface Toast {
  text: string;
  tone: "good" | "bad";
  link?: [words: string, href: string];
}

const SHOWN_MS = 7000;

let current: Toast | null = null;
let redraw = () => {};

function subscribe(listener: () => void) {
  redraw = listener;
  return () => {};
}

function show(toast: Toast | null) {
  current = toast;
  redraw();
}

/** Shows a short-lived toast with the result of an action, whose own button may have left the page. */
export function showSuccess(text: string, link?: Toast["link"]) {
  const toast: Toast = { text, tone: "good", link };
  show(toast);
  setTimeout(() => current === toast && show(null), SHOWN_MS);
}

/** Shows an error in a toast, which stays until it is dismissed. */
export function showError({ message }: { message: string }) {
  show({ text: message, tone: "bad" });
}

export function Toasts() {
  const toast = useSyncExternalStore(subscribe, () => current);
  return (
    <div aria-live="polite">
      {toast && (
        <div className="toast row">
          <Notice tone={toast.tone}>
            {toast.text} {toast.link && <Link href={toast.link[1]}>{toast.link[0]}</Link>}
          </Notice>
          <Button variant="quiet" icon={X} aria-label="Dismiss" onClick={() => show(null)} />
        </div>
      )}
    </div>
  );
}
