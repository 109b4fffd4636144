// The Merge view: near-duplicates side by side, and the merges that can be undone.
import { Action, changedMeanwhile } from "../actions.js";
import { fetchMemories, get, memoryPath, post } from "../api.js";
import { Badge, Cards, Chip, Empty, Heading } from "../components.js";
import { Choice, Filters } from "../forms.js";
import { html } from "../lib.js";
import { Loaded, useLoad } from "../loader.js";
import { Meta, Text } from "../memories.js";
import { here } from "../route.js";

const THRESHOLDS = { 0.85: "Nearly the same", "": "Alike", 0.45: "On one subject" };
const wordsOf = (text) => text.split(/([\p{L}\p{N}]+)/u);

const isAsShown = (shown, now) => (shown.truncated ? now?.text.startsWith(shown.text) : now?.text === shown.text);

/** Merges `folded` into `kept`, unless either text has changed since the user saw it. */
export async function merge(folded, kept) {
  const now = await fetchMemories([folded.id, kept.id]);
  const changed = [folded, kept].find((shown) => !isAsShown(shown, now.get(shown.id)));
  if (changed) throw changedMeanwhile(changed.id);
  await post(memoryPath(folded.id, "merge"), { into: kept.id });
  return { text: `Merged ${folded.id} into ${kept.id}.`, undo: () => unmerge(folded.id) };
}

export async function unmerge(id) {
  await post(memoryPath(id, "unmerge"));
  return `${id} stands by itself again.`;
}

/** Shows `text`, and highlights the words that `other` lacks. */
function Compared({ text, other }) {
  const theirs = new Set(wordsOf(other.toLowerCase()));
  const marked = (word, index) =>
    index % 2 && !theirs.has(word.toLowerCase())
      ? html`
          <mark>${word}</mark>
        `
      : word;
  return html`
    <p class="text" dir="auto">${wordsOf(text).map(marked)}</p>
  `;
}

function Side({ memory, other }) {
  const cause = other.pinned
    ? `${other.id} is pinned.`
    : memory.project && memory.project !== other.project && "It would hide a global note.";
  return html`
    <div class="side">
      <${Meta} memory=${memory} />
      <${Compared} text=${memory.text} other=${other.text} />
      ${
        cause
          ? html`
              <p class="soft">This one cannot be the one to stay. ${cause}</p>
            `
          : html`
              <${Action} aria-label="Keep ${memory.id}" work=${() => merge(other, memory)}>Keep this one<//>
            `
      }
    </div>
  `;
}

const Candidate = ({ pair }) => html`
  <li class="card">
    <div class="meta">
      <b>${Math.round(100 * pair.similarity)}% alike</b>
      ${
        !pair.same &&
        html`
          <${Badge} tone="due">A name, number or negation may differ<//>
        `
      }
    </div>
    <div class="sides">
      <${Side} memory=${pair.one} other=${pair.other} />
      <${Side} memory=${pair.other} other=${pair.one} />
    </div>
  </li>
`;

const Merged = ({ pair }) => html`
  <li class="card sides">
    <div class="side">
      <${Meta} memory=${pair.other}><${Badge}>Kept<//><//>
      <${Text} text=${pair.other.text} />
    </div>
    <div class="side">
      <${Meta} memory=${pair.one} />
      <${Text} text=${pair.one.text} />
      <${Action} work=${() => unmerge(pair.one.id)}>Undo the merge<//>
    </div>
  </li>
`;

function Pairs({ path, asked, Pair, empty }) {
  const state = useLoad(() => get(path, asked), asked);
  const card = (pair) => html`
    <${Pair} key="${pair.one.id} ${pair.other.id}" pair=${pair} />
  `;
  return html`
    <${Loaded} state=${state} empty=${empty} cursor=${asked.cursor}>
      ${(page) => html`
        <${Cards} page=${page} card=${card} more="More" />
      `}
    <//>
  `;
}

function Duplicates({ query: { project, cursor, threshold } }) {
  const empty = html`
    <${Empty} title="No two notes are that alike.">
      Plain repeats become one by themselves. A turn's own page finds those that are like it.
    <//>
  `;
  return html`
    <${Pairs} path="/api/duplicates" asked=${{ project, cursor, threshold }} Pair=${Candidate} empty=${empty} />
  `;
}

function Merges({ query: { project, cursor } }) {
  const empty = html`
    <${Empty} title="Nothing has been merged.">A merge appears here, and can be undone at any time.<//>
  `;
  return html`
    <${Pairs} path="/api/merges" asked=${{ project, cursor }} Pair=${Merged} empty=${empty} />
  `;
}

export function Merge({ query }) {
  const isDone = query.show === "merged";
  return html`
    <${Heading} title="Merge" about="The one that you keep stands for both. No text is lost." />
    <div class="row between">
      <div class="counts">
        <${Chip} isOn=${!isDone} href=${here({ show: null })}>Near-duplicates<//>
        <${Chip} isOn=${isDone} href=${here({ show: "merged" })}>Merged<//>
      </div>
      ${
        !isDone &&
        html`
          <${Filters}><${Choice} label="At least" name="threshold" options=${THRESHOLDS} value=${query.threshold} /><//>
        `
      }
    </div>
    <${isDone ? Merges : Duplicates} query=${query} />
  `;
}
