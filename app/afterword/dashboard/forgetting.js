// Forgetting a memory or a session, after a preview that is the server's own dry run.
import { confirm, hasStayed } from "./acting.js";
import { fetched, memoryPath, post, remove } from "./api.js";
import { count, headline } from "./format.js";
import { html } from "./lib.js";
import { Kind } from "./memories.js";
import { go, href, route } from "./route.js";

const MOST_PREVIEWED = 8;

/** The preview is the server's own dry run. Says whether it was forgotten. */
export async function forget(memory) {
  const preview = await remove(memoryPath(memory.id), { dry_run: true });
  const came = [memory.derived_ids, memory.page_ids, memory.summary_id].flat();
  const touched = [...(await fetched(came)).values()];
  const goes = touched.filter((own) => own.kind === "summary" || own.sources?.length === 1);
  const skills = preview.derived_skills ?? [];
  const body = html`
    <blockquote>${headline(memory, 400)}</blockquote>
    ${
      preview.derived > 0 &&
      html`
        <p>${count(preview.derived, "memory that came", "memories that came")} of it will go too.</p>
        <ul class="lines">
          ${goes.slice(0, MOST_PREVIEWED).map(
            (own) => html`
              <li class="line">
                <${Kind} kind=${own.kind} />
                <span>${headline(own)}</span>
              </li>
            `,
          )}
        </ul>
      `
    }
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
  if (!(await confirm(`Forget ${memory.id}?`, "Forget for good", body))) return false;
  await remove(memoryPath(memory.id));
  return true;
}

export async function forgetSession(id, opening) {
  const asked = { session_id: id, project: "*" };
  const { user } = route.get().query;
  const preview = await post("/forget/session", { ...asked, dry_run: true });
  const body = html`
    <blockquote>${opening}</blockquote>
    <p>${count(preview.forgotten, "memory", "memories")} will go, and ${preview.derived} that came of them.</p>
    ${
      preview.derived_skills &&
      html`
        <p>These skills lose a text: ${preview.derived_skills.join(", ")}.</p>
      `
    }
    <p class="soft">This cannot be undone, and no import brings it back.</p>
  `;
  if (!(await confirm("Forget this session?", "Forget for good", body))) return null;
  // Only what was previewed, though the session may have gone on since.
  for (let start = 0; start < preview.ids.length; start += 1000) {
    await post("/forget/ids", { ids: preview.ids.slice(start, start + 1000), user_id: user });
  }
  if (hasStayed()) go(href("sessions"), { replace: true });
  return "The session is forgotten.";
}
