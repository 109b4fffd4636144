// Words for numbers, times and the API's names.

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

const ownZone = new Intl.DateTimeFormat().resolvedOptions().timeZone;
let timeZone = ownZone;

/** Dates and filters are in the server's zone, so times are shown in it. Gives it, if it is another. */
export function showTimesIn(name) {
  try {
    timeZone = new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions().timeZone;
  } catch {
    timeZone = ownZone;
  }
  return timeZone === ownZone ? null : timeZone;
}

const formatter = (options) => (at) => new Date(at).toLocaleString(undefined, { ...options, timeZone });
export const year = formatter({ year: "numeric" });
export const day = formatter({ dateStyle: "medium" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "short" });
export const month = formatter({ year: "numeric", month: "long" });

const UNITS = { year: 31557600, month: 2629800, day: 86400, hour: 3600, minute: 60 };
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

export function ago(at) {
  const seconds = (new Date(at) - Date.now()) / 1000;
  const [unit, size] = Object.entries(UNITS).find(([, own]) => Math.abs(seconds) >= own) ?? [];
  return unit ? relative.format(Math.round(seconds / size), unit) : "just now";
}

export function count(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString()} ${number === 1 ? noun : plural}`;
}

export function short(text, most) {
  const line = [
    ...text
      .slice(0, 4 * most)
      .replace(/\s+/g, " ")
      .trim(),
  ];
  return line.length > most ? `${line.slice(0, most - 1).join("")}…` : line.join("");
}

/** The server's causes are clauses. */
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/(?<![.?!])$/, ".")}`;

export const projectName = (name) => name?.split("/").filter(Boolean).at(-1) ?? name ?? "global";

/** A line that stands for a memory. */
export const headline = (memory, most = 160) =>
  short(memory.hook ?? (memory.user || memory.text.replace(/^User: /, "").split("\n\nAssistant: ")[0]), most);

/** A list as one text that the API reads back: with commas, or as JSON where those would not do. */
export const listText = (items) =>
  items.some((own) => /^\[|[,\r\n]/.test(own)) ? JSON.stringify(items) : items.join(", ");
