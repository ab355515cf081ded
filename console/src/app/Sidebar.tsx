import "./Sidebar.css";
import { House, Inbox, List, LogOut, type LucideIcon, Users, Workflow } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import type { Schemas } from "../api/client";
import { useCan, useIdentity } from "../api/permissions";
import { useRead } from "../api/queries";
import { workflowLink, workflowName } from "../lib/links";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { signOutAndReload } from "./session";
import { ThemeSwitch } from "./ThemeSwitch";

export function Sidebar({ workflows }: { workflows: Schemas["Listed"][] }) {
  const waiting = useRead("list_questions", { limit: 0 }).data?.answerable;
  const identity = useIdentity();
  const managesUsers = useCan("list_users");
  return (
    <aside className="sidebar">
      <Link href="/" className="brand" aria-label="Turnout">
        <img src="/icon.svg" alt="" width={22} height={22} />
        <span>Turnout</span>
      </Link>
      <nav aria-label="Main">
        <Item href="/" icon={House} name="Home" />
        <Item href="/inbox" icon={Inbox} name="Inbox">
          {Boolean(waiting) && <Badge tone="warn">{waiting}</Badge>}
        </Item>
        <Item href="/runs" icon={List} name="Runs" />
        {managesUsers && <Item href="/users" icon={Users} name="Users" />}
      </nav>
      <nav aria-label="Workflows" className="sidebar-workflows">
        {workflows.length > 0 && <h2>Workflows</h2>}
        {workflows.map((each) => (
          <Item
            key={each.folder}
            href={workflowLink(workflowName(each.folder, workflows))}
            icon={Workflow}
            name={each.label || each.id}
          />
        ))}
      </nav>
      {identity?.role && (
        <p className="sidebar-user truncate" title={`Signed in as ${identity.name}`}>
          {identity.name} <span className="muted small">{identity.role}</span>
        </p>
      )}
      <footer className="row">
        <ThemeSwitch />
        <Button variant="quiet" icon={LogOut} aria-label="Sign out" onClick={signOutAndReload} />
      </footer>
    </aside>
  );
}

function Item({
  href,
  icon: Icon,
  name,
  children,
}: {
  href: string;
  icon: LucideIcon;
  name: string;
  children?: ReactNode;
}) {
  useLocation();
  const here = `${location.pathname}/`.startsWith(`${href}/`) || location.pathname === href;
  return (
    <Link href={href} aria-current={here ? "page" : undefined}>
      <Icon />
      <span className="truncate">{name}</span>
      {children}
    </Link>
  );
}
