import "./App.css";
import { Suspense, useRef } from "react";
import { useLocation } from "wouter";
import { useRead } from "../api/queries";
import { Toasts } from "../ui/Toasts";
import { ErrorBoundary } from "./ErrorBoundary";
import { Pages } from "./Pages";
import { Sidebar } from "./Sidebar";
import { SignIn } from "./SignIn";
import { useLinkSignIn } from "./session";

export function App() {
  const signIn = useLinkSignIn();
  const workflows = useRead("list_workflows", {}, { enabled: !signIn.isPending });
  const identity = useRead("who_am_i", {}, { enabled: !signIn.isPending });
  const [path] = useLocation();
  // A query with no data forgets its error while it tries again, which would take the form away from under the user.
  const problem = useRef(workflows.error);
  if (!workflows.isPending) problem.current = workflows.error;
  if (!workflows.isFetched || !identity.isFetched) return null;
  if (problem.current?.code === "unauthorized") return <SignIn signIn={signIn} />;
  return (
    <div className="app">
      <a className="skip button" href="#main">
        Skip to the page
      </a>
      <Sidebar workflows={workflows.data?.workflows ?? []} />
      <main id="main" tabIndex={-1}>
        {problem.current && (
          <p className="outage" role="alert">
            {problem.current.message}
          </p>
        )}
        <ErrorBoundary path={path}>
          <Suspense>
            <Pages />
          </Suspense>
        </ErrorBoundary>
        <Toasts />
      </main>
    </div>
  );
}
