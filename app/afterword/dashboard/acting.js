// Changes to the memory: asking first, doing it, and saying how it went.
import { fetched, key, memoryPath, post, remove } from "./api.js";
import { count, headline } from "./format.js";
import { html, useEffect, useRef, useState } from "./lib.js";
import { Kind } from "./parts.js";
import { revision, route, shared } from "./state.js";

const TOAST_MILLISECONDS = 8000;
const MOST_PREVIEWED = 8;
const question = shared(null);
const toast = shared(null);
let actingOn;

/** Whether the user is still where the last action began. */
export const hasStayed = () => actingOn === route.get();

/** Resolves to whether the user agreed. To leave the page is to say no. */
export const confirm = async (title, verb, body) =>
  hasStayed() && new Promise((answer) => question.set({ title, verb, body, answer }));

export const say = (text, more = {}) => toast.set({ text, ...more });

/** `work` gives what to say, perhaps as `{ text, undo }`, or nothing if the user thought again. */
export async function act(work) {
  actingOn = route.get();
  try {
    const said = await work();
    if (!said) return;
    toast.set(typeof said === "string" ? { text: said } : said);
    revision.set(revision.get() + 1);
    keepFocus();
  } catch (error) {
    say(error.message, { isBad: true });
  }
}

/** The control that was used may be gone, now or once the page is read again. */
function keepFocus() {
  const main = document.querySelector("main");
  const recover = () => document.activeElement === document.body && main?.focus({ preventScroll: true });
  const watcher = new MutationObserver(recover);
  watcher.observe(document.body, { childList: true, subtree: true });
  setTimeout(() => watcher.disconnect(), TOAST_MILLISECONDS);
}

/** It takes no second click while the first is under way. */
export function Action({ work, children, ...rest }) {
  const [isBusy, setBusy] = useState(false);
  const run = async () => {
    if (isBusy) return;
    setBusy(true);
    await act(work);
    setBusy(false);
  };
  return html`
    <button type="button" aria-disabled=${isBusy} onClick=${run} ...${rest}>${children}</button>
  `;
}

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

export async function merge(id, into) {
  await post(memoryPath(id, "merge"), { into });
  return { text: `Merged ${id} into ${into}.`, undo: () => unmerge(id) };
}

export async function unmerge(id) {
  await post(memoryPath(id, "unmerge"));
  return `${id} stands by itself again.`;
}

export function Dialog() {
  const asked = question.use();
  const dialog = useRef();
  useEffect(() => {
    if (asked) dialog.current.showModal();
  }, [asked]);
  useEffect(() => {
    if (!hasStayed()) dialog.current?.close();
  }, [route.use()]);
  if (!asked) return null;
  const closed = () => {
    asked.answer(dialog.current.returnValue === "yes");
    question.set(null);
  };
  return html`
    <dialog ref=${dialog} onClose=${closed} aria-labelledby="question">
      <h2 id="question">${asked.title}</h2>
      ${asked.body}
      <div class="row end">
        <button autofocus onClick=${() => dialog.current.close()}>Cancel</button>
        <button class="danger solid" onClick=${() => dialog.current.close("yes")}>${asked.verb}</button>
      </div>
    </dialog>
  `;
}

export function Toast() {
  const said = toast.use();
  // Its words and its Undo are one user's.
  useEffect(() => () => toast.set(null), [route.use().query.user, key.use()]);
  useEffect(() => {
    if (!said || said.isBad || said.undo) return;
    const timer = setTimeout(() => toast.set(null), TOAST_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [said]);
  return html`
    <div class="toasts" role="status">
      ${
        said &&
        html`
          <div class="toast ${said.isBad ? "bad" : ""}">
            <span>${said.text}</span>
            ${
              said.undo &&
              html`
                <${Action} work=${said.undo}>Undo<//>
              `
            }
            <button aria-label="Dismiss" onClick=${() => toast.set(null)}>×</button>
          </div>
        `
      }
    </div>
  `;
}
