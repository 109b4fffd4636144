// Why a result ranked: the parts of its score, as a bar and in words.
import { html } from "../lib.js";

const REASONS = {
  words: "It holds the query's words, or an identifier of it.",
  meaning: "It is near the query in meaning.",
  context: "The turns around it, or its session, match.",
  graph: "A fact, a link or an entity leads to it.",
  rerank: "The cross-encoder's opinion, with deep effort.",
  time: "It is from the time that the query names.",
  feedback: "It has helped, or misled, before.",
  other: "Its place among the candidates, and signs such as stating a rule.",
};
const ALWAYS_SHOWN = ["words", "meaning", "context", "graph", "rerank"];
// Less than this is shown as 0.
const LEAST = 0.05;

/** The length of its bar, which has no room for what counts against it. */
export const gained = (why = {}) => Object.values(why).reduce((sum, value) => sum + Math.max(value, 0), 0);

export function Why({ why, longest }) {
  const parts = Object.entries(why).filter(([name, value]) => ALWAYS_SHOWN.includes(name) || Math.abs(value) >= LEAST);
  const signed = (value) => (Math.abs(value) < LEAST ? "0" : `${value > 0 ? "+" : "−"}${Math.abs(value).toFixed(1)}`);
  return html`
    <div class="why">
      <div class="stack" aria-hidden="true">
        ${parts.map(
          ([name, value]) => html`
            <span class=${name} style=${{ width: `${(100 * Math.max(value, 0)) / longest}%` }}></span>
          `,
        )}
      </div>
      <ul aria-label="Why it ranked">
        ${parts.map(
          ([name, value]) => html`
            <li title=${REASONS[name]} class=${signed(value) === "0" ? "none" : ""}>
              <i class=${name}></i>
              ${name}${" "}
              <b>${signed(value)}</b>
            </li>
          `,
        )}
      </ul>
    </div>
  `;
}
