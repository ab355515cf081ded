import "./ExactText.css";

/**
 * Control and formatting characters, which a browser draws as nothing or uses to reorder the text around them.
 * Tabs and line ends are left out, and so are the joiners that emoji and some scripts need.
 */
const HIDDEN = /((?:(?![\t\n\u200c\u200d]|\r\n)[\p{Cc}\p{Cf}])+)/u;

export const hasHiddenCharacters = (text: string) => HIDDEN.test(text);

const codePoint = (character: string) => `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;

/** Text that a person has to judge. Characters that would be invisible are shown by their code, such as U+202E. */
export function ExactText({ children }: { children: string }) {
  return children.split(HIDDEN).map((part, index) =>
    index % 2 ? (
      // biome-ignore lint/suspicious/noArrayIndexKey: the parts of a text are never reordered
      <mark key={index} className="hidden-character" title="An invisible character">
        {[...part].map(codePoint).join(" ")}
      </mark>
    ) : (
      part
    ),
  );
}
