// Which project a link means. The API also takes an alias, or the unique end of a name.
import { get } from "./api.js";
import { html } from "./lib.js";
import { Loaded, useLoad } from "./loading.js";
import { Empty } from "./parts.js";
import { here } from "./route.js";

/** The whole name, which is the one that the picker lists. */
export function inFull(given, projects) {
  if (!given || given === "*") return undefined;
  const lower = given.toLowerCase();
  const isNamed = (own) => [own.name, ...own.aliases].some((name) => name === given || name === lower);
  // As on the server, a whole remote is not the end of a longer name.
  const isWhole = /^[^/]+\.[^/]+\/[^/]+\/.|:/.test(given);
  const endings = isWhole ? [] : projects.filter((project) => project.name.toLowerCase().endsWith(`/${lower}`));
  return projects.find(isNamed)?.name ?? (endings.length === 1 ? endings[0].name : given);
}

/** Only the server knows every spelling of a project. Any list of one that it lacks comes with a hint. */
async function doubtAbout(project) {
  return { project, doubt: project && (await get("/api/sessions", { project, limit: 1 })).hint };
}

/** Shows its children, unless there is no such project. `listing` is the loading of all of them. */
export function InProject({ project, listing, children }) {
  const unlisted = listing.data?.results.some((own) => own.name === project) ? null : project;
  const asked = listing.turn && unlisted;
  const state = useLoad(() => doubtAbout(asked), asked);
  // If the server fails, the view says so.
  if (!unlisted || (state.error && !state.data)) return children;
  if (state.data?.project !== unlisted)
    return html`
      <${Loaded} state=${{ busy: true }} />
    `;
  if (!state.data.doubt) return children;
  return html`
    <${Empty} title="There is no such project.">
      ${state.data.doubt}${" "}
      <a href=${here({ project: null })}>Show all projects.</a>
    <//>
  `;
}
