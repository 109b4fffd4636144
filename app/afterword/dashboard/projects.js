// Resolves the project that a link names, which may be an alias or the unique end of a name.
import { get } from "./api.js";
import { Empty } from "./components.js";
import { html } from "./lib.js";
import { Loaded, useLoad } from "./loader.js";
import { here } from "./route.js";

/** Returns the project's full name, which is the one that the picker lists. */
export function fullProjectName(given, projects) {
  if (!given || given === "*") return undefined;
  const lower = given.toLowerCase();
  const isNamed = (project) => [project.name, ...project.aliases].some((name) => name === given || name === lower);
  // As on the server, a whole remote is not the end of a longer name.
  const isWhole = /^[^/]+\.[^/]+\/[^/]+\/.|:/.test(given);
  const endings = isWhole ? [] : projects.filter((project) => project.name.toLowerCase().endsWith(`/${lower}`));
  return projects.find(isNamed)?.name ?? (endings.length === 1 ? endings[0].name : given);
}

/** Asks the server, which alone knows every spelling of a project. Its lists have a hint if the project is unknown. */
async function checkProject(project) {
  return { project, hint: project && (await get("/api/sessions", { project, limit: 1 })).hint };
}

/** Shows its children, unless there is no such project. `listing` is the load state of the list of projects. */
export function InProject({ project, listing, children }) {
  const unlisted = listing.data?.results.some((listed) => listed.name === project) ? null : project;
  const projectToCheck = listing.request && unlisted;
  const state = useLoad(() => checkProject(projectToCheck), projectToCheck);
  // If the server fails, the view says so.
  if (!unlisted || (state.error && !state.data)) return children;
  if (state.data?.project !== unlisted)
    return html`
      <${Loaded} state=${{ busy: true }} />
    `;
  if (!state.data.hint) return children;
  return html`
    <${Empty} title="There is no such project.">
      ${state.data.hint}${" "}
      <a href=${here({ project: null })}>Show all projects.</a>
    <//>
  `;
}
