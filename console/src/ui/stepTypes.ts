import {
  Bot,
  Clock,
  Columns2,
  FileCode,
  GitBranch,
  type LucideIcon,
  MessageCircleQuestion,
  Network,
  Repeat,
  Route,
  Workflow,
} from "lucide-react";
import type { Tone } from "./Badge";

interface StepType {
  label: string;
  tone: Tone;
  icon: LucideIcon;
}

const STEP_TYPES: Record<string, StepType> = {
  regular: { label: "Script", tone: "neutral", icon: FileCode },
  message_sequence: { label: "Agent", tone: "neutral", icon: Bot },
  orchestrator: { label: "Orchestrator", tone: "neutral", icon: Network },
  human_input: { label: "Question", tone: "neutral", icon: MessageCircleQuestion },
  routing: { label: "Route", tone: "route", icon: Route },
  branch: { label: "Branch", tone: "branch", icon: GitBranch },
  wait: { label: "Wait", tone: "neutral", icon: Clock },
  for_each: { label: "For each", tone: "neutral", icon: Repeat },
  parallel: { label: "Parallel", tone: "neutral", icon: Columns2 },
  workflow: { label: "Workflow", tone: "neutral", icon: Workflow },
};

export function stepType(type: string): StepType {
  return STEP_TYPES[type] ?? { label: type, tone: "neutral", icon: Bot };
}
