// The list of drafted skills that wait for a decision.
import { Action, confirm } from "../actions.js";
import { get, post } from "../api.js";
import { Badge, Empty, Project } from "../components.js";
import { count } from "../format.js";
import { html } from "../lib.js";
import { Loaded, reload, useLoad } from "../loader.js";

function Draft({ skill }) {
  const path = `/api/skills/${skill.name}`;
  // With the digest, a text that has changed since it was shown is neither accepted nor rejected.
  const decide = (verb) =>
    post(`${path}/${verb}`, { digest: skill.draft.digest }).catch((error) => {
      if (error.status === 409) reload();
      throw error;
    });
  const accept = async () =>
    (await decide("accept")) && `${skill.name} is accepted. \`afterword skills sync\` installs it.`;
  const body = html`
    <blockquote>${skill.description}</blockquote>
    <p class="soft">It is not drafted again.</p>
  `;
  const reject = async () =>
    (await confirm(`Reject ${skill.accepted ? "the revision of " : ""}${skill.name}?`, "Reject it", body)) &&
    (await decide("reject")) &&
    `${skill.name} is rejected.`;
  const sessions = new Set(skill.draft.sources.map((source) => source.session_id)).size;
  return html`
    <li class="card">
      <div class="meta">
        <${Badge}>${skill.accepted ? "Revision" : "Draft"}<//>
        <b>${skill.name}</b>
        <${Project} name=${skill.project} />
        <span>from ${count(sessions, "session")}</span>
      </div>
      <pre tabindex="0">${skill.draft.text}</pre>
      ${
        skill.accepted &&
        html`
          <details>
            <summary>The accepted text</summary>
            <pre tabindex="0">${skill.accepted.text}</pre>
          </details>
        `
      }
      <div class="row end">
        <${Action} class="solid" work=${accept}>Accept<//>
        <${Action} class="danger" work=${reject}>Reject…<//>
      </div>
    </li>
  `;
}

export function Drafts({ project }) {
  const state = useLoad(() => get("/api/skills", { project, status: "draft" }), project);
  const card = (skill) => html`
    <${Draft} key=${skill.name} skill=${skill} />
  `;
  const empty = html`
    <${Empty} title="No drafts wait." command="afterword dream">
      What you do in three sessions is drafted overnight. To look now:
    <//>
  `;
  return html`
    <h2>Drafted skills</h2>
    <${Loaded} state=${state} empty=${empty}>
      ${({ results }) => html`
        <ul class="cards">
          ${results.map(card)}
        </ul>
      `}
    <//>
  `;
}
