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
export const fullDay = formatter({ dateStyle: "full" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "short" });
export const month = formatter({ year: "numeric", month: "long" });
/** Returns a time's day as a date field takes it. Swedish writes dates the ISO way. */
export const isoDay = (at) => new Date(at).toLocaleDateString("sv", { timeZone });

/** Formats a stretch of time, and says only once what its two ends share. */
export const period = (from, to) =>
  new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short", timeZone }).formatRange(
    new Date(from),
    new Date(to),
  );

const DAY_MILLISECONDS = 86400000;
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const dateOf = (at) => new Date(isoDay(at));
const daysFromToday = (at) => (dateOf(at) - dateOf(Date.now())) / DAY_MILLISECONDS;

/** Says how far a time is from now. Days, months and years are the calendar's, so "yesterday" names that day. */
export function ago(at) {
  const minutes = Math.trunc((new Date(at) - Date.now()) / 60000);
  if (Math.abs(minutes) < 60) return minutes ? relative.format(minutes, "minute") : "just now";
  const days = daysFromToday(at);
  if (!days) return relative.format(Math.trunc(minutes / 60), "hour");
  if (Math.abs(days) <= 31) return relative.format(days, "day");
  const [then, today] = [at, Date.now()].map(dateOf);
  const years = then.getUTCFullYear() - today.getUTCFullYear();
  const months = 12 * years + then.getUTCMonth() - today.getUTCMonth();
  return Math.abs(months) < 24 ? relative.format(months, "month") : relative.format(years, "year");
}

/** Gives a time within a week of today by its distance, and any other by its date. */
export const agoOrDay = (at) => (Math.abs(daysFromToday(at)) < 7 ? ago(at) : day(at));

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
