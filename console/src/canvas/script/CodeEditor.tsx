import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { bracketMatching, HighlightStyle, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { EditorState } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffect, useEffectEvent, useRef } from "react";

const COLOURS = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--branch)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null, tags.escape], color: "var(--warn)" },
  { tag: [tags.function(tags.variableName), tags.function(tags.propertyName), tags.className], color: "var(--busy)" },
  { tag: tags.comment, color: "var(--muted)" },
]);

const THEME = EditorView.theme({
  "&": { height: "100%" },
  "&.cm-focused": { outline: "2px solid var(--focus)", outlineOffset: "-2px" },
  ".cm-scroller": { font: "inherit" },
  ".cm-content": { padding: "10px 0", caretColor: "var(--text)" },
  ".cm-gutters": { border: "0", background: "var(--sunken)", color: "var(--muted)" },
  ".cm-lineNumbers .cm-gutterElement": { padding: "0 10px" },
});

const EXTENSIONS = [
  lineNumbers(),
  history(),
  indentUnit.of("    "),
  indentOnInput(),
  bracketMatching(),
  highlightSpecialChars(),
  syntaxHighlighting(COLOURS),
  keymap.of([...defaultKeymap, ...historyKeymap, indentWithTab]),
  EditorView.lineWrapping,
  EditorView.contentAttributes.of({ "aria-label": "Script", tabindex: "0" }),
  THEME,
];

interface Props {
  code: string;
  isPython: boolean;
  readOnly: boolean;
  onChange: (code: string) => void;
}

/** A text editor that highlights Python. Tab indents, and Escape followed by Tab leaves it. */
export default function CodeEditor({ code, isPython, readOnly, onChange }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const currentCode = useEffectEvent(() => code);
  const report = useEffectEvent((typed: string) => typed !== code && onChange(typed));

  useEffect(() => {
    // The content security policy refuses the <style> element that CodeMirror would add to a document. In a shadow
    // root it uses a constructed style sheet instead.
    const root = host.current?.shadowRoot ?? host.current?.attachShadow({ mode: "open" });
    const listener = EditorView.updateListener.of((update) => update.docChanged && report(update.state.doc.toString()));
    const extensions = [EXTENSIONS, isPython ? python() : [], listener, EditorState.readOnly.of(readOnly)];
    view.current = new EditorView({ doc: currentCode(), extensions, parent: root, root });
    return () => view.current?.destroy();
  }, [isPython, readOnly]);

  useEffect(() => {
    const shown = view.current?.state.doc;
    if (shown && shown.toString() !== code)
      view.current?.dispatch({ changes: { from: 0, to: shown.length, insert: code } });
  }, [code]);

  return <div ref={host} className="code-editor mono" />;
}
