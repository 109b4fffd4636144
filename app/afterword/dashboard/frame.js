// The frame around every view: who is signed in, the project, and the way to the others.
import { Dialog, Toast, say } from "./acting.js";
import { get } from "./api.js";
import { Choice, Filters, Input } from "./fields.js";
import { showTimesIn } from "./format.js";
import { isTouched, shortcut } from "./keys.js";
import { html, useEffect, useRef } from "./lib.js";
import { useLoad } from "./loading.js";
import { Button } from "./once.js";
import { Empty } from "./parts.js";
import { InProject, inFull } from "./projects.js";
import { go, here, href, route } from "./route.js";
import { signOut } from "./signin.js";
import { switchTheme, theme } from "./theme.js";
import { Facts } from "./views/facts.js";
import { Health } from "./views/health.js";
import { Loops } from "./views/loops.js";
import { MemoryMap } from "./views/map.js";
import { Memory } from "./views/memory.js";
import { Merge } from "./views/merge.js";
import { Search } from "./views/search.js";
import { Sessions } from "./views/sessions.js";
import { Timeline } from "./views/timeline.js";

const LISTED = {
  search: ["Search", Search],
  sessions: ["Sessions", Sessions],
  map: ["Map", MemoryMap],
  facts: ["Facts", Facts],
  timeline: ["Timeline", Timeline],
  loops: ["Loops", Loops],
  merge: ["Merge", Merge],
  health: ["Health", Health],
};
const VIEWS = new Map(Object.entries({ ...LISTED, memory: ["Memory", Memory] }));

const Missing = () => html`
  <${Empty} title="There is no such page."><a href=${href("search")}>Go to the search.</a><//>
`;

/** The picker is narrow, and a name's end is what tells it from the others. */
const lastFirst = (name) => name.replace(/^(.+)\/([^/]+)$/s, "$2 · $1");

function Scope({ query, me, projects }) {
  const names = projects.map((own) => own.name);
  // A name that was typed and not entered is not the user that the page acts as.
  const revert = (event) => (event.target.value = query.user ?? "");

  return html`
    <${Filters} class="scope">
      <${Choice}
        label="Project"
        name="project"
        any="All projects"
        options=${names}
        wordsFor=${lastFirst}
        value=${query.project}
      />
      ${
        !me.token_id &&
        html`
          <${Input} label="User" name="user" placeholder="default" value=${query.user} onBlur=${revert} />
        `
      }
    <//>
  `;
}

/** A token reaches one user, so a link to another's memory leads to the same view of this one's. */
export function Frame({ me }) {
  const { user } = route.use().query;
  const isAnothers = Boolean(me.token_id && user && user.trim() !== me.user_id);
  useEffect(() => {
    if (!isAnothers) return;
    go(here({ user: null }), { replace: true });
    say(`That link is to the memory of ${user}. You are signed in as ${me.user_id}, and this is yours.`);
  }, [isAnothers]);
  if (isAnothers) return null;
  return html`
    <${Page} me=${me} />
  `;
}

function Page({ me }) {
  const { view, query: linked } = route.use();
  const listing = useLoad(() => get("/api/projects"));
  const projects = listing.data?.results ?? [];
  const query = { ...linked, project: inFull(linked.project, projects) };
  const [title, View] = VIEWS.get(view) ?? ["Not found", Missing];

  const zone = showTimesIn(me.timezone);
  // One memory or session is the same from any project. Any other view waits to know that there is one.
  const project = query.id ? null : query.project;
  const isWaiting = Boolean(project && !listing.turn);
  const main = useRef();
  const toContent = () => (main.current.querySelector("[autofocus]") ?? main.current).focus({ preventScroll: true });
  useEffect(() => {
    document.title = `${title} · afterword`;
    scrollTo(0, 0);

    // On a phone, it would raise the keyboard.
    if (!isTouched) toContent();
  }, [view, query.id, query.cursor, isWaiting]);
  return html`
    <button class="skip" onClick=${toContent}>Skip to the content</button>
    <aside>
      <a class="brand" href=${href("search")}>
        <img src="dashboard/icon.svg" alt="" />
        afterword
      </a>
      <nav aria-label="Views">
        ${Object.entries(LISTED).map(
          ([name, [words]]) => html`
            <a href=${href(name)} aria-current=${name === view ? "page" : null}>${words}</a>
          `,
        )}
      </nav>
      <${Scope} query=${query} me=${me} projects=${projects} />
      <div class="account">
        ${
          zone &&
          html`
            <span class="soft">Times are in ${zone}.</span>
          `
        }
        <button class="link" onClick=${switchTheme}>${theme.use() === "dark" ? "Light" : "Dark"} theme</button>
        ${
          me.credential !== "none" &&
          html`
            <${Button} class="link" work=${() => signOut(me)}>Sign out ${me.token_id && (me.login ?? me.user_id)}<//>
          `
        }
      </div>
    </aside>
    <main ref=${main} tabindex="-1">
      <${InProject} project=${project} listing=${listing}>
        <${View}
          key=${JSON.stringify([query.user, query.id])}
          query=${query}
          user=${query.user ?? me.user_id}
          projects=${projects}
        />
      <//>
    </main>
    <${Dialog} />
    <${Toast} />
  `;
}

addEventListener("keydown", (event) => {
  if (shortcut(event) !== "/") return;
  event.preventDefault();
  if (route.get().view === "search") document.querySelector("[name=q]")?.focus();
  else location.hash = href("search");
});
