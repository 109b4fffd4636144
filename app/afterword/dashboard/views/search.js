// The Search view: recall's results with the parts of each score, or without a query the latest memories.
import { Action, showToast } from "../actions.js";
import { fetchMemories, post } from "../api.js";
import { Cards, Empty, Heading } from "../components.js";
import { KINDS, TYPES, count, day, headline } from "../format.js";
import { Choice, DateInput, Filters, Input, useSyncedValue } from "../forms.js";
import { html, useRef, useState } from "../lib.js";
import { Loaded, useLoad } from "../loader.js";
import { Message, Meta, Strength, Text, memoryLink, turnLink } from "../memories.js";
import { usePlace } from "../place.js";
import { href } from "../route.js";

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
// A part of a score that is smaller than this is shown as 0.
const MIN_SHOWN = 0.05;

/** Returns the length of a result's bar, which is the sum of the positive parts of its score. */
const barLength = (why = {}) => Object.values(why).reduce((sum, value) => sum + Math.max(value, 0), 0);

function Why({ why, longest }) {
  const parts = Object.entries(why).filter(
    ([name, value]) => ALWAYS_SHOWN.includes(name) || Math.abs(value) >= MIN_SHOWN,
  );
  const signed = (value) =>
    Math.abs(value) < MIN_SHOWN ? "0" : `${value > 0 ? "+" : "−"}${Math.abs(value).toFixed(1)}`;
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

const PAGE = 20;

const FILTERS = ["kinds", "memory_type", "tags", "files", "since", "until", "max_level", "pinned"];

function find(query) {
  const filter = Object.fromEntries(["project", ...FILTERS].map((name) => [name, query[name]]));
  if (!query.q) return post("/api/search/advanced", { ...filter, limit: PAGE, cursor: query.cursor });
  const params = { query: query.q, effort: query.effort, limit: PAGE, max_tokens: 10000 };
  return post("/recall", { ...filter, ...params, include_diagnostics: true });
}

/** Searches, and fetches the full memories too, because lists truncate texts and results lack their sources. */
async function search(query) {
  const reply = await find(query);
  const lacking = reply.results.filter((result) => !query.q || result.kind !== "episode");
  const fullMemories = await fetchMemories(lacking.map((result) => result.id));
  const turns = await fetchMemories([...fullMemories.values()].map((memory) => memory.sources?.[0]));
  const completed = (result) => {
    const memory = fullMemories.get(result.id);
    return { ...result, ...(!query.q && memory), source: turns.get(memory?.sources?.[0]) };
  };
  return { ...reply, results: reply.results.map(completed) };
}

/**
 * Returns a turn's messages, the user's first. A recall has the matching role's passage and a counterpart, and a list
 * has both texts.
 */
function messagesOf({ role, part, text, pasted, counterpart, user, assistant }) {
  const sides = role
    ? [{ role, part, text, pasted }, counterpart]
    : [
        { role: "user", text: user },
        { role: "assistant", text: assistant },
      ];
  return sides.filter((message) => message?.text).sort((one, other) => (other.role === "user") - (one.role === "user"));
}

function Messages({ result }) {
  const messages = result.kind === "episode" ? messagesOf(result) : [];
  if (!messages.length)
    return html`
      <${Text} text=${result.text} />
    `;
  return messages.map(
    (message) => html`
      <${Message} ...${message} kind=${message.part} />
    `,
  );
}

function Result({ result, longest, trackingId }) {
  const turn = result.kind === "episode" ? result : result.source;
  const [verdict, setVerdict] = useState();
  const isJudged = (outcome) => verdict?.outcome === outcome && verdict.trackingId === trackingId;
  // The list is not reloaded, because that would reorder it under the pointer.
  const judge = (outcome) => async () => {
    await post("/api/reinforce", { ids: [result.id], outcome, tracking_id: trackingId });
    setVerdict({ outcome, trackingId });
    showToast(`Noted: ${result.id} was ${outcome} for this query.`);
  };
  return html`
    <li class="card result">
      <${Meta} memory=${result}><${Strength} memory=${result} /><//>
      <${Messages} result=${result} />
      ${result.outdated?.map(
        ({ now }) => html`
          <p class="notice warn">
            <span>
              Since ${day(now.valid_from)}:${" "}
              <a href=${memoryLink(now.id)}>${now.text || now.id}</a>
            </span>
          </p>
        `,
      )}
      ${result.replaced?.map(
        (old) => html`
          <p class="soft">
            Before:${" "}
            <span class="ended">${old.text || old.id}</span>
          </p>
        `,
      )}
      ${
        result.why &&
        html`
          <${Why} why=${result.why} longest=${longest} />
        `
      }
      <div class="row foot">
        ${
          turn &&
          html`
            <a href=${turnLink(turn)}>
              ${turn === result ? "Open in its session" : `Source turn: ${headline(turn, 80)}`}
            </a>
          `
        }
        ${
          trackingId &&
          html`
            <span class="row end">
              <${Action} class="link" aria-pressed=${isJudged("helpful")} work=${judge("helpful")}>Helpful<//>
              <${Action} class="link" aria-pressed=${isJudged("misleading")} work=${judge("misleading")}>Misleading<//>
            </span>
          `
        }
      </div>
    </li>
  `;
}

function Nothing({ query, isFiltered }) {
  if (query.q || isFiltered || query.project) {
    return html`
      <${Empty} title="Nothing matches.">
        Try fewer filters, or${" "}
        <a href=${href("search", { q: query.q, project: null })}>search everything.</a>
      <//>
    `;
  }
  return html`
    <${Empty}
      title=${query.user ? `Nothing is stored for ${query.user}.` : "Your memory is empty."}
      command=${"afterword install claude-code\nafterword import"}
    >
      Connect an agent, and bring in your earlier sessions:
    <//>
  `;
}

function Results({ reply }) {
  const longest = Math.max(...reply.results.map((result) => barLength(result.why)), 0.01);
  const found = `The best ${count(reply.results.length, "match", "matches")}`;
  const card = (result) => html`
    <${Result} key=${result.id} result=${result} longest=${longest} trackingId=${reply.tracking_id} />
  `;
  return html`
    ${
      reply.confident === false &&
      html`
        <p class="notice warn">Your memory probably holds nothing on this. These are the nearest.</p>
      `
    }
    <p class="soft" role="status">
      ${reply.tracking_id ? found : "The latest first"}${reply.retrieval_mode === "lexical" && ", by words alone"}.
    </p>
    <${Cards} page=${reply} card=${card} />
  `;
}

export function Search({ query }) {
  const state = useLoad(() => search(query), query);
  usePlace(state);
  const isFiltered = [...FILTERS, "effort"].some((name) => query[name]);
  // The filters stay open when the last of them is cleared.
  const wasFiltered = useRef();
  wasFiltered.current ||= isFiltered;
  const empty = html`
    <${Nothing} query=${query} isFiltered=${isFiltered} />
  `;
  const choice = (label, name, any, options) => html`
    <${Choice} ...${{ label, name, any, options }} value=${query[name]} />
  `;
  const input = (label, name, Control = Input) => html`
    <${Control} ...${{ label, name }} value=${query[name]} />
  `;
  return html`
    <${Heading} title="Search" about="What your agent gets when it asks, and why." />
    <${Filters} role="search">
      <div class="row query">
        <input
          name="q"
          type="search"
          aria-label="Query"
          autofocus
          ref=${useSyncedValue(query.q ?? "")}
          placeholder="A question, an error code or a path"
        />
        <button class="solid">Search</button>
      </div>
      <details open=${wasFiltered.current}>
        <summary>Filters</summary>
        <div class="fields">
          ${choice("Kind", "kinds", "Any", KINDS)} ${choice("Type", "memory_type", "Any", TYPES)}
          ${choice("Faded at most to", "max_level", "Any", { L0: "Full", L1: "Summary", L2: "Essentials", L4: "Merged too" })}
          ${choice("Pinned", "pinned", "Either", { true: "Only pinned" })}
          ${choice("Effort", "effort", "Default", { fast: "Fast", deep: "Deep, with reranking" })}
          ${input("Tags", "tags")} ${input("File", "files")} ${input("Since", "since", DateInput)}
          ${input("Until", "until", DateInput)}
        </div>
      </details>
    <//>
    <${Loaded} state=${state} empty=${empty} cursor=${query.cursor}>
      ${(reply) => html`
        <${Results} reply=${reply} />
      `}
    <//>
  `;
}
