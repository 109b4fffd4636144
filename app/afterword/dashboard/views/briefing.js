// The Briefing view: the rules, decisions, traps and facts that were learned, each with its quotes.
import { Action, act, changedMeanwhile } from "../actions.js";
import { get, memoryPath, post, put } from "../api.js";
import { Badge, Chip, Empty, Heading, Pager, Project, When } from "../components.js";
import { rejectItem } from "../forget.js";
import { day } from "../format.js";
import { Field, Form, fieldsOf } from "../forms.js";
import { html, useLayoutEffect, useRef, useState } from "../lib.js";
import { Loaded, useLoad } from "../loader.js";
import { Id, Text, turnLink } from "../memories.js";
import { here } from "../route.js";

const TITLES = { rule: "Rules", decision: "Decisions", pitfall: "Traps", fact: "Facts" };
const OPEN_QUOTES = 2;

/** A note is edited. A fact is a record, so a new note supersedes it. */
async function correct(item, content) {
  if (item.revision === null) return post("/api/remember", { content, supersedes: item.id });
  try {
    await put(memoryPath(item.id), { content, hook: " ", if_revision: item.revision });
  } catch (error) {
    throw error.status === 409 ? changedMeanwhile(item.id) : error;
  }
}

function Correction({ item, close }) {
  const field = useRef();
  // The field is filled once, so that a reload of the item keeps what was typed.
  useLayoutEffect(() => {
    field.current.value = item.text;
    field.current.focus();
  }, []);
  const save = (form) =>
    act(async () => {
      const content = fieldsOf(form).content.trim();
      if (!content) throw new Error("The text is empty. To remove the item, reject it.");
      if (content !== item.text) await correct(item, content);
      close();
      return content !== item.text && "Corrected. It is yours now, and no model replaces it.";
    });
  return html`
    <${Form} class="editor" work=${save}>
      <${Field} label="What is right"><textarea ref=${field} name="content" rows="3" required></textarea><//>
      <div class="row">
        <button class="solid">Save</button>
        <button type="button" onClick=${close}>Cancel</button>
      </div>
    <//>
  `;
}

const Quote = (quote) => html`
  <blockquote>
    <span class="text" dir="auto">${quote.text}</span>
    ${" "}
    <a class="soft" href=${turnLink({ session_id: quote.session_id, id: quote.turn })}>
      ${quote.role === "user" ? "You" : "Agent"}, <${When} at=${quote.at} as=${day} />
    </a>
  </blockquote>
`;

function Quotes({ quotes }) {
  const earlier = quotes.slice(OPEN_QUOTES);
  return html`
    ${quotes.slice(0, OPEN_QUOTES).map(Quote)}
    ${
      earlier.length > 0 &&
      html`
        <details>
          <summary>${earlier.length} more</summary>
          ${earlier.map(Quote)}
        </details>
      `
    }
  `;
}

const MOMENTS = { prompt: "a prompt", edit: "an edit", command: "a command" };
const strings = (list, joint) => list.map((text, place) => html`${place > 0 && joint}<code>${text}</code>`);

const Triggers = ({ triggers }) => html`
  <details class="triggers">
    <summary>When the agent is reminded</summary>
    <ul>
      ${triggers.map(
        ({ on, all, none }) => html`
          <li>
            On ${MOMENTS[on]} with ${strings(all, " and ")}
            ${none.length > 0 && html`, but not with ${strings(none, " or ")}`}
          </li>
        `,
      )}
    </ul>
  </details>
`;

function Item({ item }) {
  const [isOpen, setOpen] = useState(false);
  const pin = async () => {
    await post(memoryPath(item.id, "pin"), { pinned: !item.pinned });
    return item.pinned ? "Unpinned." : "Pinned. It comes first, and no model replaces it.";
  };
  const badges = [item.pinned && "Pinned", !item.derived && "Yours", item.personal && "Personal"];
  const form = html`
    <${Correction} item=${item} close=${() => setOpen(false)} />
  `;
  return html`
    <li class="card brief-item">
      <div class="title"><${Text} text=${item.text} /></div>
      ${isOpen && form}
      <${Quotes} quotes=${item.quotes} />
      ${item.triggers.length > 0 && html`<${Triggers} triggers=${item.triggers} />`}
      <div class="row">
        <div class="meta">
          <${Id} id=${item.id} />
          <${Project} name=${item.project} />
          ${item.confirmations > 1 && html`<span>Said ${item.confirmations} times</span>`}
          ${badges.filter(Boolean).map((words) => html`<${Badge}>${words}<//>`)}
        </div>
        <div class="row end">
          <button aria-expanded=${isOpen} onClick=${() => setOpen(true)}>Correct</button>
          <${Action} work=${pin}>${item.pinned ? "Unpin" : "Pin"}<//>
          <${Action} class="danger" work=${() => rejectItem(item)}>Reject<//>
        </div>
      </div>
    </li>
  `;
}

function Items({ page }) {
  const section = ([kind, title]) => {
    const items = page.results.filter((item) => item.kind === kind);
    return (
      items.length > 0 &&
      html`
        <section key=${kind} class="brief">
          <h2>${title}</h2>
          <ol class="cards">
            ${items.map((item) => html`<${Item} key=${item.id} item=${item} />`)}
          </ol>
        </section>
      `
    );
  };
  return html`
    ${Object.entries(TITLES).map(section)}
    <${Pager} next=${page.cursor} more="More" />
  `;
}

export function Briefing({ query }) {
  const { project, kind, cursor } = query;
  const state = useLoad(() => get("/api/brief/items", { project, kind, cursor }), project, kind, cursor);
  const empty = html`
    <${Empty} title="Nothing here yet." command="afterword distil">
      Your own agent reads your sessions for what a new teammate would need. Run this in a repository.
    <//>
  `;
  return html`
    <${Heading} title="Briefing" about="What was learned, and from which words. A rejected item is gone for good." />
    <nav class="row" aria-label="Kinds">
      ${[["", "All"], ...Object.entries(TITLES)].map(
        ([name, title]) => html`
          <${Chip} href=${here({ kind: name })} isOn=${name === (kind ?? "")}>${title}<//>
        `,
      )}
    </nav>
    <${Loaded} state=${state} empty=${empty} cursor=${cursor}>${(page) => html`<${Items} page=${page} />`}<//>
  `;
}
