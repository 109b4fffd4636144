// The frame around every view: navigation, the project picker and the account.
import { Dialog, Toast, showToast } from "./actions.js";
import { get } from "./api.js";
import { Empty } from "./components.js";
import { showTimesIn } from "./format.js";
import { Button, Choice, Filters, Input } from "./forms.js";
import { isTouchScreen, shortcut } from "./keyboard.js";
import { html, useEffect, useRef } from "./lib.js";
import { useLoad } from "./loader.js";
import { InProject, fullProjectName } from "./projects.js";
import { go, here, href, route } from "./route.js";
import { signOut } from "./signin.js";
import { switchTheme, theme } from "./theme.js";
import { Briefing } from "./views/briefing.js";
import { Facts } from "./views/facts.js";
import { Health } from "./views/health.js";
import { Loops } from "./views/loops.js";
import { MemoryMap } from "./views/map.js";
import { Memory } from "./views/memory.js";
import { Merge } from "./views/merge.js";
import { Search } from "./views/search.js";
import { Sessions } from "./views/sessions.js";
import { Timeline } from "./views/timeline.js";

const NAV_VIEWS = {
  search: ["Search", Search],
  briefing: ["Briefing", Briefing],
  sessions: ["Sessions", Sessions],
  map: ["Map", MemoryMap],
  facts: ["Facts", Facts],
  timeline: ["Timeline", Timeline],
  loops: ["Loops", Loops],
  merge: ["Merge", Merge],
  health: ["Health", Health],
};
const VIEWS = new Map(Object.entries({ ...NAV_VIEWS, memory: ["Memory", Memory] }));

const Missing = () => html`
  <${Empty} title="There is no such page."><a href=${href("search")}>Go to the search.</a><//>
`;

/** Puts the end of a project's name first, because the picker is narrow and the end tells names apart. */
const lastFirst = (name) => name.replace(/^(.+)\/([^/]+)$/s, "$2 · $1");

function Scope({ query, me, projects }) {
  const names = projects.map((project) => project.name);
  // A user name that was typed but not submitted is reset, since the page does not act as that user.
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

/** A token reaches one user, so a link to another user's memory is redirected to the signed-in user's. */
export function Frame({ me }) {
  const { user } = route.use().query;
  const isOtherUser = Boolean(me.token_id && user && user.trim() !== me.user_id);
  useEffect(() => {
    if (!isOtherUser) return;
    go(here({ user: null }), { replace: true });
    showToast(`That link is to the memory of ${user}. You are signed in as ${me.user_id}, and this is yours.`);
  }, [isOtherUser]);
  if (isOtherUser) return null;
  return html`
    <${Page} me=${me} />
  `;
}

function Page({ me }) {
  const { view, query: linked } = route.use();
  const listing = useLoad(() => get("/api/projects"));
  const projects = listing.data?.results ?? [];
  const query = { ...linked, project: fullProjectName(linked.project, projects) };
  const [title, View] = VIEWS.get(view) ?? ["Not found", Missing];

  const zone = showTimesIn(me.timezone);
  // A single memory or session needs no project. Every other view waits until its project is known to exist.
  const project = query.id ? null : query.project;
  const isWaiting = Boolean(project && !listing.request);
  const main = useRef();
  const toContent = () => (main.current.querySelector("[autofocus]") ?? main.current).focus({ preventScroll: true });
  useEffect(() => {
    document.title = `${title} · afterword`;
    scrollTo(0, 0);

    // On a phone, moving the focus would open the keyboard.
    if (!isTouchScreen) toContent();
  }, [view, query.id, query.cursor, isWaiting]);
  return html`
    <button class="skip" onClick=${toContent}>Skip to the content</button>
    <aside>
      <a class="brand" href=${href("search")}>
        <img src="dashboard/icon.svg" alt="" />
        afterword
      </a>
      <nav aria-label="Views">
        ${Object.entries(NAV_VIEWS).map(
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
