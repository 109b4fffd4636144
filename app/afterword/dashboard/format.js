// Formats numbers, times and the API's names for display.

export const KINDS = {
  episode: "Turn",
  note: "Note",
  fact: "Fact",
  timeline: "Event",
  web: "Web page",
  summary: "Summary",
};
export const TIERS = { working: "Working", session: "Session", long_term: "Long-term" };
export const LEVELS = { L0: "Full", L1: "Summary", L2: "Essentials", L3: "Keywords", L4: "Merged" };
export const TYPES = "Decision Learning Error Discovery Pattern Task Context Observation".split(" ");

const browserZone = new Intl.DateTimeFormat().resolvedOptions().timeZone;
let timeZone = browserZone;

/** Shows times in the server's zone, which its date filters use. Returns that zone if it is not the browser's. */
export function showTimesIn(name) {
  try {
    timeZone = new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions().timeZone;
  } catch {
    timeZone = browserZone;
  }
  return timeZone === browserZone ? null : timeZone;
}

const formatter = (options) => (at) => new Date(at).toLocaleString(undefined, { ...options, timeZone });
export const year = formatter({ year: "numeric" });
export const day = formatter({ dateStyle: "medium" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "short" });
export const month = formatter({ year: "numeric", month: "long" });
/** Returns a time's day as a date field takes it. Swedish writes dates the ISO way. */
export const isoDay = (at) => new Date(at).toLocaleDateString("sv", { timeZone });

const UNITS = { year: 31557600, month: 2629800, day: 86400, hour: 3600, minute: 60 };
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

export function ago(at) {
  const seconds = (new Date(at) - Date.now()) / 1000;
  const [unit, size] = Object.entries(UNITS).find(([, length]) => Math.abs(seconds) >= length) ?? [];
  return unit ? relative.format(Math.round(seconds / size), unit) : "just now";
}

export function count(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString()} ${number === 1 ? noun : plural}`;
}

export function short(text, maxLength) {
  const line = [
    ...text
      .slice(0, 4 * maxLength)
      .replace(/\s+/g, " ")
      .trim(),
  ];
  return line.length > maxLength ? `${line.slice(0, maxLength - 1).join("")}…` : line.join("");
}

/** Turns a clause from the server's error into a sentence. */
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/(?<![.?!])$/, ".")}`;

export const projectName = (name) => name?.split("/").filter(Boolean).at(-1) ?? name ?? "global";

/** Returns one line of text that represents a memory. */
export const headline = (memory, maxLength = 160) =>
  short(memory.hook ?? (memory.user || memory.text.replace(/^User: /, "").split("\n\nAssistant: ")[0]), maxLength);

/** Writes a list as text that the API can parse: comma-separated, or JSON if commas would be ambiguous. */
export const listText = (items) =>
  items.some((item) => /^\[|[,\r\n]/.test(item)) ? JSON.stringify(items) : items.join(", ");
