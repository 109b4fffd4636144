// The Loops view: open work, with its cues.
import { Action, act, changedMeanwhile, confirm } from "../actions.js";
import { get, post, remove } from "../api.js";
import { Badge, Cards, Chip, Empty, Heading, Project, When } from "../components.js";
import { ago, projectName } from "../format.js";
import { Choice, Form, Input, fieldsOf } from "../forms.js";
import { html, useState } from "../lib.js";
import { Loaded, useLoad } from "../loader.js";
import { Text } from "../memories.js";
import { here } from "../route.js";
import { Drafts } from "./skills.js";

// Each kind of cue has a label, a label for its value, and an example.
const CUES = {
  "event:file_open": ["A file is opened", "Path or glob", "src/auth.py"],
  "event:branch_switch": ["A branch is checked out", "Branch or glob", "fix/*"],
  "event:error_pattern": ["An error matches", "Pattern", "KeyError"],
  time: ["At a time", "Time", "tomorrow 9:30"],
  cron: ["On a schedule", "Cron schedule", "0 9 * * 1"],
};
const CUE_KINDS = Object.fromEntries(Object.entries(CUES).map(([kind, [words]]) => [kind, words]));
const STATUSES = { open: "Open", closed: "Closed", expired: "Expired" };

function CueFields({ required }) {
  const [kind, setKind] = useState("event:file_open");
  const [, label, example] = CUES[kind];
  const chosen = (event) => setKind(event.target.value);
  return html`
    <${Choice} label="Bring it up when" name="kind" options=${CUE_KINDS} value=${kind} onChange=${chosen} />
    <${Input} label="${label}${required ? "" : ", if any"}" name="value" required=${required} placeholder=${example} />
  `;
}

/** Returns a submit handler that calls `work` with the form's fields, and with its cue as a list. */
const submitted = (work) => (form) =>
  act(async () => {
    const fields = fieldsOf(form);
    const message = await work(fields, fields.value.trim() ? [`${fields.kind}:${fields.value.trim()}`] : []);
    for (const field of form.querySelectorAll("input")) field.value = "";
    return message;
  });

function NewLoop({ project }) {
  const add = async ({ text }, cues) => `${(await post("/api/intentions", { text, cues, project })).id} is open.`;
  return html`
    <${Form} class="card editor" work=${submitted(add)} aria-label="A new loop">
      <${Input} label="What is left to do, in ${project ? projectName(project) : "any project"}" name="text" required />
      <div class="fields">
        <${CueFields} />
        <button class="solid">Add the loop</button>
      </div>
    <//>
  `;
}

function Loop({ loop }) {
  const path = `/api/intentions/${loop.id}`;
  const isOpen = ["armed", "fired"].includes(loop.status);
  const preview = (effect) => html`
    <blockquote>${loop.text}</blockquote>
    <p class="soft">${effect}</p>
  `;
  const close = async () =>
    (await confirm("Close this loop?", "Close it", preview("Its cues end, and it cannot be opened again."))) &&
    (await post(`${path}/close`)) &&
    `${loop.id} is closed.`;
  // A script that is armed again under its name keeps its id, and takes the new steps.
  const isAsShown = async () => {
    const [shown, now] = [loop, await get(path)].map(({ text, steps }) => JSON.stringify([text, steps]));
    if (shown !== now) throw changedMeanwhile(loop.id);
    return true;
  };
  const destroy = async () =>
    (await confirm(`Delete this ${loop.kind}?`, "Delete for good", preview("This cannot be undone."))) &&
    (await isAsShown()) &&
    (await remove(path)) &&
    `${loop.id} is deleted.`;
  const addCue = async (_, cues) => (await post("/api/cues", { intention_id: loop.id, cues })) && "The cue is added.";
  return html`
    <li class="card">
      <div class="meta">
        <${Badge} tone=${loop.due_since ? "due" : ""}>
          ${loop.due_since ? "Due" : loop.kind === "script" ? "Script" : loop.status}
        <//>
        <span class="id">${loop.id}</span>
        <${Project} name=${loop.project} />
        <${When} at=${loop.closed_at ?? loop.created_at} />
        ${
          loop.expires &&
          isOpen &&
          html`
            <span>expires ${ago(loop.expires)}</span>
          `
        }
      </div>
      <${Text} text=${loop.text} />
      ${
        loop.steps &&
        html`
          <ol class="steps">
            ${loop.steps.map(
              (step) => html`
                <li>${step}</li>
              `,
            )}
          </ol>
        `
      }
      <ul class="row cues" aria-label="Cues">
        ${loop.cues.map(
          (cue) => html`
            <li class="chip plain">
              <code>${cue.cue}</code>
              ${cue.next_at && ago(cue.next_at)}
            </li>
          `,
        )}
      </ul>
      <div class="row foot">
        ${
          isOpen &&
          html`
            <details>
              <summary>Add a cue</summary>
              <${Form} class="fields" work=${submitted(addCue)}>
                <${CueFields} required />
                <button>Add the cue</button>
              <//>
            </details>
          `
        }
        <span class="row end">
          ${
            isOpen &&
            loop.kind === "loop" &&
            html`
              <${Action} work=${close}>Close…<//>
            `
          }
          <${Action} class="danger" work=${destroy}>Delete…<//>
        </span>
      </div>
    </li>
  `;
}

export function Loops({ query }) {
  const params = { project: query.project, status: query.status ?? "open", cursor: query.cursor, limit: 50 };
  const state = useLoad(() => get("/api/intentions", params), params);
  const chip = ([status, words]) => html`
    <${Chip} isOn=${status === params.status} href=${here({ status })}>${words}<//>
  `;
  const card = (loop) => html`
    <${Loop} key=${loop.id} loop=${loop} />
  `;
  const empty = html`
    <${Empty} title=${params.status === "all" ? "No loops." : `No ${params.status} loops.`}>
      Add one above, or tell your agent what to bring up later.
    <//>
  `;
  return html`
    <${Heading} title="Loops" about="Open work, which comes back to your agent on a cue." />
    <${NewLoop} project=${query.project} />
    <div class="counts" role="group" aria-label="Status">${Object.entries(STATUSES).map(chip)}</div>
    <${Loaded} state=${state} empty=${empty} cursor=${query.cursor}>
      ${(page) => html`
        <${Cards} page=${page} card=${card} more="More" />
      `}
    <//>
    <${Drafts} project=${query.project} />
  `;
}
