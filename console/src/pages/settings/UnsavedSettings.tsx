import { Link } from "wouter";
import { Notice } from "../../ui/Notice";
import { SECTION_NAMES, sectionLink, useUnsavedSections } from "./sections";

/** Warns that a run will not use unsaved settings, with a link to each section that has some. */
export function UnsavedSettings({ workflow, onFollow }: { workflow: string; onFollow?: () => void }) {
  const sections = useUnsavedSections(workflow);
  if (sections.length === 0) return null;
  return (
    <Notice tone="warn">
      <p>These settings have unsaved edits, which a run does not use:</p>
      {sections.map((section) => (
        <p key={section}>
          <Link href={sectionLink(workflow, section)} onClick={onFollow}>
            {SECTION_NAMES[section]}
          </Link>
        </p>
      ))}
    </Notice>
  );
}
