import "./Page.css";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";

interface HeaderProps {
  title: string;
  above?: ReactNode;
  beside?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function PageHeader({ title, above, beside, actions, children }: HeaderProps) {
  return (
    <header className="page-header">
      <title>{`${title} · Turnout`}</title>
      {above && <div className="row muted small">{above}</div>}
      <div className="row wrap">
        <h1 className="truncate">{title}</h1>
        {beside}
        <div className="row wrap push">{actions}</div>
      </div>
      {children}
    </header>
  );
}

/** The part of a page that scrolls. */
export function PageBody({ narrow, children }: { narrow?: boolean; children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it has to take the focus to be scrolled by keyboard
    <div className="page-body" tabIndex={0}>
      <div data-narrow={narrow}>{children}</div>
    </div>
  );
}

/** Fills the space under the header, for content that scrolls or pans by itself. */
export function PageFill({ children }: { children: ReactNode }) {
  return <div className="page-fill">{children}</div>;
}

/** Scrolls the current tab into view, since on a phone it may be past the edge. */
function revealCurrent(nav: HTMLElement | null) {
  nav?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
}

/** Links between the pages of one workflow or run. `search` is a query string that each link keeps. */
export function Tabs({ label, tabs, search = "" }: { label: string; tabs: [string, string][]; search?: string }) {
  useLocation();
  return (
    <nav className="tabs" aria-label={label} ref={revealCurrent}>
      {tabs.map(([name, href]) => (
        <Link key={href} href={href + search} aria-current={href === location.pathname ? "page" : undefined}>
          {name}
        </Link>
      ))}
    </nav>
  );
}

/** A `PageFill` with an `aside` next to it. On a phone, the aside is above. */
export function Split({ children }: { children: ReactNode }) {
  return <div className="page-split">{children}</div>;
}
