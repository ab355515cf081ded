import "./Button.css";
import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";

interface Props extends ComponentProps<"button"> {
  variant?: "primary" | "plain" | "quiet" | "danger";
  icon?: LucideIcon;
  busy?: boolean;
}

/** A button. If it has only an icon, give it an aria-label, which also becomes its tooltip. */
export function Button({ variant = "plain", icon: Icon, busy, disabled, children, ...rest }: Props) {
  return (
    <button
      type="button"
      className="button"
      data-variant={variant}
      title={rest["aria-label"]}
      disabled={disabled || busy}
      {...rest}
    >
      {busy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}
