import { CircleAlert } from "lucide-react";
import { Component, type ReactNode } from "react";
import { Empty } from "../ui/Empty";

interface Props {
  path: string;
  children: ReactNode;
}

/** Keeps one page's exception from blanking the whole console. Going to another page clears it. */
export class ErrorBoundary extends Component<Props, { error: Error | null }> {
  state = { error: null as Error | null };

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  componentDidUpdate(before: Props) {
    if (before.path !== this.props.path) this.setState({ error: null });
  }

  render() {
    if (!this.state.error) return this.props.children;
    return (
      <Empty icon={CircleAlert} title="This page failed to draw">
        Reload to try again. <code>{this.state.error.message}</code>
      </Empty>
    );
  }
}
