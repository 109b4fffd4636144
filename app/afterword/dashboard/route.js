// Where the user is. It lives in the URL, so that any view can be linked to.
import { shared } from "./shared.js";

// It is all in the fragment, which reaches no server's or proxy's log.
function read() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const filled = [...new URLSearchParams(query)].filter(([, value]) => value.trim());
  return { view: view || "search", query: Object.fromEntries(filled) };
}

export const route = shared(read());
addEventListener("hashchange", () => route.set(read()));

export function given(fields) {
  return Object.fromEntries(Object.entries(fields).filter(([, own]) => own != null && own !== ""));
}

export function href(view, query = {}) {
  const { project, user } = route.get().query;
  const text = String(new URLSearchParams(given({ project, user, ...query })));
  return `#/${view}${text && "?"}${text}`;
}

/** A link to this view, with some of its fields changed. Any change goes back to the first page. */
export function here(changes) {
  const { view, query } = route.get();
  const isAnothers = "user" in changes && (changes.user ?? "") !== (query.user ?? "");
  if (isAnothers) return href(view === "memory" ? "search" : view, { user: changes.user, project: null });
  return href(view, { ...query, cursor: null, ...changes });
}

export function go(link, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", link);
  route.set(read());
}
