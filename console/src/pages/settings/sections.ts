import type { Schemas } from "../../api/client";
import { useHasDraft } from "../../lib/drafts";
import { workflowLink } from "../../lib/links";

export const SECTION_NAMES = {
  objective: "Objective",
  variables: "Variables and groups",
  evaluation: "Evaluation steps",
  models: "Models",
  tools: "Tools",
  budget: "Budget",
  notifications: "Notifications",
  delivery: "Backups and publishing",
  webhooks: "Webhooks",
  secrets: "Secrets",
  general: "General",
};

export type Section = keyof typeof SECTION_NAMES;

export const SECTIONS = Object.keys(SECTION_NAMES) as Section[];

export interface SectionProps {
  workflow: string;
  files: Schemas["WorkflowFiles"];
  /** The start of the name of each draft in this section. */
  drafts: string[];
}

export const sectionLink = (workflow: string, section: Section) =>
  workflowLink(workflow, `settings?section=${section}`);

export const draftsOf = (workflow: string, section: Section) => [workflow, "settings", section];

/** The sections that have been edited in this browser, and not saved. */
export function useUnsavedSections(workflow: string) {
  const hasDraft = useHasDraft();
  return SECTIONS.filter((section) => hasDraft(...draftsOf(workflow, section)));
}
