// Forgets a memory, an item of the briefing or a session, after showing the server's dry run for confirmation.
import { confirm, hasStayed } from "./actions.js";
import { MAX_IDS, memoryPath, post, remove } from "./api.js";
import { count, headline, short } from "./format.js";
import { html } from "./lib.js";
import { go, href, route } from "./route.js";

const MAX_PREVIEWED = 20;

/** Lists memories from the dry run, under the sentence `lead`. */
function affected(lead, memories = [], total = memories.length) {
  const shown = memories.slice(0, MAX_PREVIEWED);
  const line = (memory) => html`
    <li class="line"><span>${memory.id} ${memory.text}</span></li>
  `;
  return (
    total > 0 &&
    html`
      <p>${lead}</p>
      <ul class="lines">
        ${shown.map(line)}
        ${total > shown.length && html`<li class="soft">and ${(total - shown.length).toLocaleString()} more</li>`}
      </ul>
    `
  );
}

/** Shows the dry run, and resolves to whether the user agreed. `going` describes what was selected. */
function ask(name, quote, preview, going) {
  const derived = `${count(preview.derived, "memory that came", "memories that came")} of it will go too.`;
  const skills = preview.derived_skills ?? [];
  const body = html`
    <blockquote>${quote}</blockquote>
    ${going} ${affected(derived, preview.derived_memories, preview.derived)}
    ${affected("What it replaced or hid will be current again:", preview.current_again)}
    ${
      skills.length > 0 &&
      html`
        <p>These skills lose the text that it was a source of: ${skills.join(", ")}.</p>
      `
    }
    ${
      preview.hint &&
      html`
        <p>${preview.hint}</p>
      `
    }
    <p class="soft">This cannot be undone, and no import brings it back.</p>
  `;
  return confirm(`Forget ${name}?`, "Forget for good", body);
}

/** Leaves the page of a forgotten memory or session, which has nothing left to show. */
const leaveFor = (view) => hasStayed() && go(href(view), { replace: true });

const stillIn = ({ written_to }) => (written_to ? ` A copy is still in ${written_to.join(" and ")}.` : "");

export async function forgetMemory(memory) {
  const preview = await remove(memoryPath(memory.id), { dry_run: true });
  if (!(await ask(memory.id, headline(memory, 400), preview))) return null;
  const reply = await remove(memoryPath(memory.id));
  leaveFor("search");
  return `${memory.id} is forgotten.${stillIn(reply)}`;
}

/** Forgets an item at once if a model wrote it and nothing else changes, and otherwise asks first. */
export async function rejectItem(item) {
  const preview = await remove(memoryPath(item.id), { dry_run: true });
  const reachesFurther = preview.derived || preview.current_again || preview.derived_skills || preview.hint;
  const needsAsking = reachesFurther || item.pinned || !item.derived;
  if (needsAsking && !(await ask(item.id, short(item.text, 400), preview))) return null;
  const reply = await remove(memoryPath(item.id));
  return `Rejected “${short(item.text, 80)}”.${stillIn(reply)}`;
}

export async function forgetSession(id, opening) {
  const { user } = route.get().query;
  const preview = await post("/forget/session", { session_id: id, project: "*", dry_run: true });
  const going = html`
    <p>${count(preview.forgotten, "memory", "memories")} will go.</p>
  `;
  if (!(await ask("this session", opening, preview, going))) return null;
  // Only the previewed ids are forgotten, although the session may have gained turns since.
  for (let start = 0; start < preview.ids.length; start += MAX_IDS) {
    await post("/forget/ids", { ids: preview.ids.slice(start, start + MAX_IDS), user_id: user });
  }
  leaveFor("sessions");
  return `The session is forgotten.${stillIn(preview)}`;
}
