// The view of one memory: its text, its sources, how it fades, and the actions on it.
import { Action } from "../actions.js";
import { fetchMemories, get, memoryPath, post } from "../api.js";
import { Heading } from "../components.js";
import { Curve } from "../curve.js";
import { forgetMemory } from "../forget.js";
import { KINDS, LEVELS, TIERS, ago, count, day } from "../format.js";
import { useStepKeys } from "../keyboard.js";
import { html, useRef, useState } from "../lib.js";
import { Loaded, useLoad } from "../loader.js";
import { Line, Meta, Text, derivedIds, memoryLink, turnLink } from "../memories.js";
import { usePlace } from "../place.js";
import { go } from "../route.js";
import { Turn } from "../turn.js";
import { Editor, draftOf } from "./editor.js";
import { merge, unmerge } from "./merge.js";

const MAX_RELATED = 20;

function related(memory) {
  const groups = {
    "Replaced by": [memory.superseded_by],
    Replaces: memory.supersedes,
    "Merged into": [memory.merged_into],
    "Merged into it": memory.merged,
    "Came from": memory.sources,
    "Came of it": derivedIds(memory),
    "Helped together with": memory.links?.map((link) => link.id),
  };
  return Object.entries(groups).map(([title, ids = []]) => [
    title,
    [...new Set(ids.filter(Boolean))].slice(0, MAX_RELATED),
  ]);
}

async function load(id) {
  const [memory, curve] = await Promise.all([get(memoryPath(id)), get(memoryPath(id, "curve"))]);
  const [others, replay] = await Promise.all([
    fetchMemories(related(memory).flatMap(([, ids]) => ids)),
    memory.kind === "episode" &&
      get("/api/sessions/replay", { session_id: memory.session_id, around: memory.id, limit: 1 }),
  ]);
  return { memory, curve, others, replay };
}

/** Only a note can be edited. Any other memory is a record, which a later note can overrule. */
function Actions({ memory, edit, editButton }) {
  const pin = async () => {
    await post(memoryPath(memory.id, "pin"), { pinned: !memory.pinned });
    return memory.pinned ? "Unpinned. It fades again." : "Pinned. It no longer fades.";
  };
  const reinforce = async () => {
    await post(memoryPath(memory.id, "recall"));
    return "Reinforced. It is back at full strength, and fades more slowly.";
  };

  return html`
    <div class="row">
      ${
        memory.kind === "note" &&
        html`
          <button ref=${editButton} onClick=${edit}>Edit</button>
        `
      }
      <${Action} work=${pin}>${memory.pinned ? "Unpin" : "Pin"}<//>
      <${Action} work=${reinforce}>Reinforce<//>
      ${
        memory.merged_into &&
        html`
          <${Action} work=${() => unmerge(memory.id)}>Undo the merge<//>
        `
      }
      <${Action} class="danger" work=${() => forgetMemory(memory)}>Forget…<//>
    </div>
  `;
}

function SimilarList({ memory }) {
  const state = useLoad(() => post(memoryPath(memory.id, "similar")), memory.id);
  const row = (similar) => html`
    <${Line} memory=${similar}>
      <span class="soft">${Math.round(100 * similar.similarity)}%</span>
      <${Action} class="link" work=${() => merge(similar, memory)}>Merge into this<//>
    <//>
  `;
  const empty = html`
    <p class="soft">Nothing is much like it.</p>
  `;
  return html`
    <div class="card">
      <${Loaded} state=${state} empty=${empty}>
        ${({ results }) => html`
          <ul class="lines">
            ${results.map(row)}
          </ul>
        `}
      <//>
    </div>
  `;
}

/** Near-duplicates are searched for only once this section is opened. */
function Similar({ memory }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <h2>Similar</h2>
    <details onToggle=${(event) => setOpen(event.target.open)}>
      <summary>Look for near-duplicates</summary>
      ${
        isOpen &&
        html`
          <${SimilarList} memory=${memory} />
        `
      }
    </details>
  `;
}

/** Leads from a turn to its session, and to the turns before and after it. */
function Neighbours({ turn, replay }) {
  useStepKeys((by) => {
    const id = by > 0 ? turn.next_id : turn.previous_id;
    if (id) go(memoryLink(id));
  });
  const link = (id, words) => id && html`<a class="button" href=${memoryLink(id)}>${words}</a>`;
  return html`
    <nav class="row neighbours" aria-label="Turns">
      <span class="soft">Turn ${replay.start + 1} of ${replay.total}</span>
      <a href=${turnLink(turn)}>Open in its session</a>
      <span class="row end">${link(turn.previous_id, "Previous turn")} ${link(turn.next_id, "Next turn")}</span>
    </nav>
  `;
}

function Body({ memory, replay }) {
  if (replay)
    return html`
      <${Turn} turn=${memory} parts=${replay.results[0].parts} />
    `;
  const until = memory.valid_to ? `until ${day(memory.valid_to)}` : "and still holds";
  return html`
    <${Text} text=${memory.text} />
    ${
      memory.kind === "fact" &&
      html`
        <p class="soft">True from ${day(memory.valid_from)} ${until}.</p>
      `
    }
    ${
      memory.kind === "web" &&
      html`
        <p class="soft">A third party's text.</p>
      `
    }
  `;
}

function Revisions({ revisions = [] }) {
  if (!revisions.length) return null;
  const revision = (old) => html`
    <div class="meta">Until ${day(old.replaced_at)}</div>
    <${Text} text=${old.body} />
  `;
  return html`
    <details>
      <summary>${count(revisions.length, "earlier revision")}</summary>
      ${revisions.toReversed().map(revision)}
    </details>
  `;
}

function Fading({ memory, curve }) {
  const figures = {
    Salience: memory.salience,
    Tier: TIERS[memory.tier],
    Level: LEVELS[memory.level],
    Uses: memory.uses,
    "Last active": ago(memory.last_active_at),
  };
  const figure = ([name, value]) => html`
    <div>
      <dt>${name}</dt>
      <dd>${value}</dd>
    </div>
  `;
  return html`
    <h2>How it fades</h2>
    <section class="card">
      <dl class="figures">${Object.entries(figures).map(figure)}</dl>
      <${Curve} curve=${curve} />
    </section>
  `;
}

function Related({ title, ids, others }) {
  const found = ids.map((id) => others.get(id)).filter(Boolean);
  if (!found.length) return null;
  return html`
    <h2>${title}</h2>
    <ul class="card lines">
      ${found.map(
        (memory) => html`
          <${Line} memory=${memory} />
        `,
      )}
    </ul>
  `;
}

function MemoryPage({ memory, curve, others, replay }) {
  const [isEditing, setEditing] = useState(() => Boolean(draftOf(memory)));
  const editButton = useRef();
  const cancel = () => {
    setEditing(false);
    editButton.current.focus();
  };
  return html`
    <${Heading} title="${KINDS[memory.kind]} ${memory.id}">
      <${Actions} memory=${memory} edit=${() => setEditing(true)} editButton=${editButton} />
    <//>
    ${replay && html`<${Neighbours} turn=${memory} replay=${replay} />`}
    <article class="card">
      <${Meta} memory=${memory} />
      ${
        isEditing
          ? html`
              <${Editor} note=${memory} close=${() => setEditing(false)} cancel=${cancel} />
            `
          : html`
              <${Body} memory=${memory} replay=${replay} />
            `
      }
      <${Revisions} revisions=${memory.revisions} />
    </article>
    <${Fading} memory=${memory} curve=${curve} />
    ${related(memory).map(
      ([title, ids]) => html`
        <${Related} ...${{ title, ids, others }} />
      `,
    )}
    ${
      !["fact", "summary"].includes(memory.kind) &&
      html`
        <${Similar} memory=${memory} />
      `
    }
  `;
}

export function Memory({ query }) {
  const state = useLoad(() => load(query.id), query.id);
  usePlace(state);
  return html`
    <${Loaded} state=${state}>
      ${(data) => html`
        <${MemoryPage} ...${data} />
      `}
    <//>
  `;
}
