import type { Schemas } from "../api/client";

const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const UNITS = [
  ["year", 31_536_000],
  ["month", 2_592_000],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** A relative time, such as "5m ago". */
export function ago(at: string, now: number): string {
  const seconds = (Date.parse(at) - now) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (unit && size) return relative.format(Math.trunc(seconds / size), unit);
  return seconds > 2 ? relative.format(Math.round(seconds), "second") : "just now";
}

export function duration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  if (milliseconds < 1000) return `${Math.max(0, Math.round(milliseconds))} ms`;
  if (seconds < 10) return `${(milliseconds / 1000).toFixed(1)} s`;
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  if (seconds < 86_400) return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
  return `${Math.floor(seconds / 86_400)} d ${Math.floor(seconds / 3600) % 24} h`;
}

const dates = (options: Intl.DateTimeFormatOptions) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (at: string) => format.format(new Date(at));
};
export const dateTime = dates({ dateStyle: "medium", timeStyle: "medium" });
export const dayAndTime = dates({
  weekday: "short",
  day: "numeric",
  month: "short",
  hour: "2-digit",
  minute: "2-digit",
});
export const clock = dates({ timeStyle: "medium", hourCycle: "h23" });
export const utcDay = dates({ day: "numeric", month: "short", timeZone: "UTC" });

export const formatCount = new Intl.NumberFormat().format;
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
export const percent = (share: number | null) => (share === null ? "–" : `${Math.round(share * 100)}%`);
export const plural = (count: number, noun: string) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
export const sentenceCase = (word: string) => word.charAt(0).toUpperCase() + word.slice(1).replaceAll("_", " ");
export const bytes = (size: number) => (size < 1000 ? `${size} B` : `${compact(size).replace(/(\D)$/, " $1")}B`);

/** The number of decimals that shows each of these amounts: four if any is under ten cents, and otherwise two. */
export const decimalsFor = (...amounts: number[]) => (amounts.some((amount) => amount > 0 && amount < 0.1) ? 4 : 2);

export function usd(amount: number, decimals = decimalsFor(amount)): string {
  return amount.toLocaleString("en", {
    style: "currency",
    currency: "USD",
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  });
}

/** Formats a cost, and says how many calls had no price so that they do not look free. */
export function cost({ usd: amount, calls, unpriced_calls }: Schemas["Usage"], decimals?: number): string {
  if (!unpriced_calls) return usd(amount, decimals);
  return unpriced_calls === calls ? "Unpriced" : `${usd(amount, decimals)} + ${formatCount(unpriced_calls)} unpriced`;
}

export const asText = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
