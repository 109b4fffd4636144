// One memory: its text, where it came from, how it fades, and all that can be done to it.
import { Action, hasStayed } from "../acting.js";
import { fetched, get, memoryPath, post } from "../api.js";
import { Curve } from "../curve.js";
import { forget } from "../forgetting.js";
import { KINDS, LEVELS, TIERS, ago, count, day } from "../format.js";
import { html, useState } from "../lib.js";
import { Loaded, useLoad } from "../loading.js";
import { Line, Meta, Text, Turn, turnLink } from "../memories.js";
import { Heading } from "../parts.js";
import { go, href } from "../route.js";
import { Editor } from "./editor.js";
import { merge, unmerge } from "./merge.js";

const MOST_RELATED = 20;

function related(memory) {
  const groups = {
    "Replaced by": [memory.superseded_by],
    Replaces: memory.supersedes,
    "Merged into": [memory.merged_into],
    "Merged into it": memory.merged,
    "Came from": memory.sources,
    "Came of it": [memory.derived_ids, memory.page_ids, memory.summary_id].flat(),
    "Helped together with": memory.links?.map((link) => link.id),
  };
  return Object.entries(groups).map(([title, ids = []]) => [
    title,
    [...new Set(ids.filter(Boolean))].slice(0, MOST_RELATED),
  ]);
}

async function load(id) {
  const [memory, curve] = await Promise.all([get(memoryPath(id)), get(memoryPath(id, "curve"))]);
  return { memory, curve, others: await fetched(related(memory).flatMap(([, ids]) => ids)) };
}

/** Only a note can be reworded. Anything else is a record, and a later note overrules it. */
function Actions({ memory, edit }) {
  const pin = async () => {
    await post(memoryPath(memory.id, "pin"), { pinned: !memory.pinned });
    return memory.pinned ? "Unpinned. It fades again." : "Pinned. It no longer fades.";
  };
  const reinforce = async () => {
    await post(memoryPath(memory.id, "recall"));
    return "Reinforced. It is back at full strength, and fades more slowly.";
  };
  const destroy = async () => {
    if (!(await forget(memory))) return null;
    if (hasStayed()) go(href("search"), { replace: true });
    return `${memory.id} is forgotten.`;
  };
  return html`
    <div class="row">
      ${
        memory.kind === "note" &&
        html`
          <button onClick=${edit}>Edit</button>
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
      <${Action} class="danger" work=${destroy}>Forget…<//>
    </div>
  `;
}

function Similar({ memory }) {
  const state = useLoad(() => post(memoryPath(memory.id, "similar")), memory.id);
  const row = (own) => html`
    <${Line} memory=${own}>
      <span class="soft">${Math.round(100 * own.similarity)}%</span>
      <${Action} class="link" work=${() => merge(own.id, memory.id)}>Merge into this<//>
    <//>
  `;
  return html`
    <${Loaded} state=${state}>
      ${({ results }) =>
        results.length
          ? html`
              <ul class="lines">
                ${results.map(row)}
              </ul>
            `
          : html`
              <p class="soft">Nothing is much like it.</p>
            `}
    <//>
  `;
}

function Body({ memory }) {
  if (memory.kind === "episode") {
    return html`
      <${Turn} turn=${memory} />
      <p><a href=${turnLink(memory)}>Open in its session</a></p>
    `;
  }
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

function Whole({ memory, curve, others }) {
  const [isEditing, setEditing] = useState(false);
  const [seeksSimilar, setSeeking] = useState(false);
  const figures = {
    Salience: memory.salience,
    Tier: TIERS[memory.tier],
    Level: LEVELS[memory.level],
    Uses: memory.uses,
    "Last active": ago(memory.last_active_at),
  };
  const revision = (old) => html`
    <div class="meta">Until ${day(old.replaced_at)}</div>
    <${Text} text=${old.body} />
  `;
  return html`
    <${Heading} title="${KINDS[memory.kind]} ${memory.id}">
      <${Actions} memory=${memory} edit=${() => setEditing(true)} />
    <//>
    <article class="card">
      <${Meta} memory=${memory} />
      ${
        isEditing
          ? html`
              <${Editor} note=${memory} close=${() => setEditing(false)} />
            `
          : html`
              <${Body} memory=${memory} />
            `
      }
      ${
        memory.revisions?.length > 0 &&
        html`
          <details>
            <summary>${count(memory.revisions.length, "earlier revision")}</summary>
            ${memory.revisions.toReversed().map(revision)}
          </details>
        `
      }
    </article>
    <h2>How it fades</h2>
    <section class="card">
      <dl class="figures">
        ${Object.entries(figures).map(
          ([name, value]) => html`
            <div>
              <dt>${name}</dt>
              <dd>${value}</dd>
            </div>
          `,
        )}
      </dl>
      <${Curve} curve=${curve} />
    </section>
    ${related(memory).map(([title, ids]) => {
      const found = ids.map((id) => others.get(id)).filter(Boolean);
      return (
        found.length > 0 &&
        html`
          <h2>${title}</h2>
          <ul class="card lines">
            ${found.map(
              (own) => html`
                <${Line} memory=${own} />
              `,
            )}
          </ul>
        `
      );
    })}
    ${
      !["fact", "summary"].includes(memory.kind) &&
      html`
        <h2>Similar</h2>
        ${
          seeksSimilar
            ? html`
                <div class="card"><${Similar} memory=${memory} /></div>
              `
            : html`
                <button onClick=${() => setSeeking(true)}>Look for near-duplicates</button>
              `
        }
      `
    }
  `;
}

export function Memory({ query }) {
  const state = useLoad(() => load(query.id), query.id);
  return html`
    <${Loaded} state=${state}>
      ${(data) => html`
        <${Whole} key=${data.memory.id} ...${data} />
      `}
    <//>
  `;
}
