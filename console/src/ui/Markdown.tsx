import "./Markdown.css";
import { memo } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";

const MAX_PARSED_CHARACTERS = 30_000;

const components: Components = {
  // Fetching an image would tell its host whatever a model had put in the address.
  img: ({ alt }) => <span className="muted">[image{alt && `: ${alt}`}]</span>,
  a: ({ href, children }) =>
    /^(https?|mailto):/i.test(href ?? "") ? (
      <a href={href} title={href} target="_blank" rel="noreferrer">
        {children}
      </a>
    ) : (
      children
    ),
  input: ({ checked }) => (checked ? "☑" : "☐"),
};

/** Renders Markdown from a model or a user. HTML in it is shown as text. */
export const Markdown = memo(function Markdown({ children }: { children: string }) {
  if (children.length > MAX_PARSED_CHARACTERS) return <pre>{children}</pre>;
  return (
    <div className="markdown">
      <ReactMarkdown remarkPlugins={[remarkGfm]} components={components}>
        {children}
      </ReactMarkdown>
    </div>
  );
});
