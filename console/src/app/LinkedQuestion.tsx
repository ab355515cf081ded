import "./LinkedQuestion.css";
import { QuestionPage } from "../pages/inbox/QuestionPage";
import { Toasts } from "../ui/Toasts";

/** All that a personal link shows: its one question, with no sign-in and none of the console around it. */
export function LinkedQuestion() {
  return (
    <main className="linked-question">
      <QuestionPage questionId={location.pathname.split("/")[2] ?? ""} standalone />
      <a href={location.pathname}>Sign in to Turnout</a>
      <Toasts />
    </main>
  );
}
