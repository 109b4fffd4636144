// Search, with why each result ranked. Without a query it lists the latest.
import { Action, say } from "../acting.js";
import { fetched, post } from "../api.js";
import { Choice, DateInput, Filters, Input, useFollowing } from "../fields.js";
import { KINDS, TYPES, count, day, headline } from "../format.js";
import { html, useRef, useState } from "../lib.js";
import { Loaded, useLoad } from "../loading.js";
import { Meta, Said, Strength, Text, memoryLink, turnLink } from "../memories.js";
import { Cards, Empty, Heading } from "../parts.js";
import { href } from "../route.js";
import { Why, gained } from "./why.js";

const PAGE = 20;

const FILTERS = ["kinds", "memory_type", "tags", "files", "since", "until", "max_level", "pinned"];

function find(query) {
  const filter = Object.fromEntries(["project", ...FILTERS].map((name) => [name, query[name]]));
  if (!query.q) return post("/api/search/advanced", { ...filter, limit: PAGE, cursor: query.cursor });
  const asked = { query: query.q, effort: query.effort, limit: PAGE, max_tokens: 10000 };
  return post("/recall", { ...filter, ...asked, include_diagnostics: true });
}

/** A listed memory has only the start of its text, and no result has its sources. The whole memory has both. */
async function search(query) {
  const reply = await find(query);
  const lacking = reply.results.filter((own) => !query.q || own.kind !== "episode");
  const wholes = await fetched(lacking.map((own) => own.id));
  const turns = await fetched([...wholes.values()].map((own) => own.sources?.[0]));
  const completed = (own) => {
    const whole = wholes.get(own.id);
    return { ...own, ...(!query.q && whole), source: turns.get(whole?.sources?.[0]) };
  };
  return { ...reply, results: reply.results.map(completed) };
}

/** A recall gives the side of a turn that matched, and some of the other. A list gives both. */
function voicesOf({ role, text, counterpart, user, assistant }) {
  const sides = role
    ? [{ role, text }, counterpart]
    : [
        { role: "user", text: user },
        { role: "assistant", text: assistant },
      ];
  return sides.filter((own) => own?.text).sort((one, other) => (other.role === "user") - (one.role === "user"));
}

function Voices({ result }) {
  const voices = result.kind === "episode" ? voicesOf(result) : [];
  if (!voices.length)
    return html`
      <${Text} text=${result.text} />
    `;
  return voices.map(
    (own) => html`
      <${Said} ...${own} />
    `,
  );
}

function Result({ result, longest, trackingId }) {
  const turn = result.kind === "episode" ? result : result.source;
  const [verdict, setVerdict] = useState();
  const isJudged = (outcome) => verdict?.outcome === outcome && verdict.trackingId === trackingId;
  // The list is not read again, which would reorder it under the pointer.
  const judge = (outcome) => async () => {
    await post("/api/reinforce", { ids: [result.id], outcome, tracking_id: trackingId });
    setVerdict({ outcome, trackingId });
    say(`Noted: ${result.id} was ${outcome} for this query.`);
  };
  return html`
    <li class="card result">
      <${Meta} memory=${result}><${Strength} memory=${result} /><//>
      <${Voices} result=${result} />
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
  const longest = Math.max(...reply.results.map((own) => gained(own.why)), 0.01);
  const found = `The best ${count(reply.results.length, "match", "matches")}`;
  const card = (own) => html`
    <${Result} key=${own.id} result=${own} longest=${longest} trackingId=${reply.tracking_id} />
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
          ref=${useFollowing(query.q ?? "")}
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
