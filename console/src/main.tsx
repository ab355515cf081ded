import "./styles/tokens.css";
import "./styles/base.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { questionToken } from "./api/client";
import { queryClient } from "./api/queries";
import { App } from "./app/App";
import { LinkedQuestion } from "./app/LinkedQuestion";

// A browser loads nothing anew when a personal link differs from the open page only in its fragment.
addEventListener("hashchange", () => questionToken() && location.reload());

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={queryClient}>{questionToken() ? <LinkedQuestion /> : <App />}</QueryClientProvider>
  </StrictMode>,
);
