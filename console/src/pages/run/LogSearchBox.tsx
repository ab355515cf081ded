import { ChevronDown, ChevronUp } from "lucide-react";
import { formatCount } from "../../lib/format";
import { Button } from "../../ui/Button";

interface Props {
  text: string;
  onText: (text: string) => void;
  count: number;
  /** The index of the match that is in view. */
  current: number;
  onCurrent: (index: number) => void;
}

/** The log's search box, with the number of matches. Enter goes to the next match, and Shift+Enter to the previous. */
export function LogSearchBox({ text, onText, count, current, onCurrent }: Props) {
  const move = (step: number) => count && onCurrent((current + step + count) % count);
  return (
    <search className="row">
      <input
        type="search"
        aria-label="Search the logs"
        placeholder="Search the logs"
        value={text}
        onChange={({ target }) => onText(target.value)}
        onKeyDown={({ key, shiftKey }) => key === "Enter" && move(shiftKey ? -1 : 1)}
      />
      <output className="muted small">
        {text.trim() && `${formatCount(count && current + 1)} of ${formatCount(count)}`}
      </output>
      {count > 1 && (
        <>
          <Button variant="quiet" icon={ChevronUp} aria-label="Previous match" onClick={() => move(-1)} />
          <Button variant="quiet" icon={ChevronDown} aria-label="Next match" onClick={() => move(1)} />
        </>
      )}
    </search>
  );
}
