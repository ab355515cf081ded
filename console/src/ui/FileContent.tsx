import "./FileContent.css";
import { Diff } from "./Diff";
import { ExactText } from "./ExactText";
import { Markdown } from "./Markdown";

export const isMarkdown = (name: string) => /\.(md|markdown)$/i.test(name);

/** A file's text, character for character. With `formatted`, a Markdown file is rendered instead. */
export function FileContent({ name, text, formatted }: { name: string; text: string; formatted?: boolean }) {
  if (/(^|\.)(diff|patch)$/i.test(name)) return <Diff text={text} />;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it has to take the focus to be scrolled by keyboard
    <div className="file-content" tabIndex={0}>
      {formatted && isMarkdown(name) ? (
        <Markdown>{text}</Markdown>
      ) : (
        <pre>
          <ExactText>{text}</ExactText>
        </pre>
      )}
    </div>
  );
}
