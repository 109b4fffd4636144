// Calls the public API, as the user that the URL names and with this tab's key.
import { given, go, route } from "./route.js";
import { shared } from "./shared.js";

const KEY = "afterword.key";
export const MOST_IDS = 1000;

// `afterword dashboard` hands a key over in the fragment, which reaches no server.
if (location.hash.startsWith("#key=")) {
  sessionStorage.setItem(KEY, new URLSearchParams(location.hash.slice(1)).get("key"));
  go(location.pathname, { replace: true });
}

export const key = shared(sessionStorage.getItem(KEY));

export function keepKey(value) {
  if (value) sessionStorage.setItem(KEY, value);
  else sessionStorage.removeItem(KEY);
  key.set(value);
}

/** `faults` has the fields that the server could not read, each as `{ field, cause }`. */
class Refusal extends Error {
  constructor(message, status, faults = []) {
    super(message);
    this.status = status;
    this.faults = faults;
  }
}

export async function send(method, path, { query = {}, body, as = key.get() } = {}) {
  const search = new URLSearchParams(given(query));
  let response;
  try {
    const headers = as ? { Authorization: `Bearer ${as}` } : {};
    // Relative, so that it also works under a proxy's prefix.
    response = await fetch(`.${path}?${search}`, { method, headers, body, cache: "no-store" });
  } catch {
    throw new Refusal("The server does not answer. Start it with `afterword serve`.", 0);
  }
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const reply = await (isJson ? response.json() : response.text());
  if (response.ok) return reply;
  if (response.status === 401 && as && as === key.get()) keepKey(null);
  const cause = reply.detail ?? reply.error_description ?? `The server said ${response.status}.`;
  throw new Refusal(cause, response.status, reply.errors);
}

const mine = (fields) => given({ user_id: route.get().query.user, ...fields });
const withBody = (method) => (path, fields) => send(method, path, { body: JSON.stringify(mine(fields)) });

export const get = (path, fields) => send("GET", path, { query: mine(fields) });
export const remove = (path, fields) => send("DELETE", path, { query: mine(fields) });
export const post = withBody("POST");
export const put = withBody("PUT");

/** An id comes from the URL, and must not be able to name another route. */
export function memoryPath(id, action = "") {
  if (!/^[a-z]:\d+$/i.test(id ?? "")) throw new Refusal("That is no id, such as e:12.", 422);
  return `/api/memory/${id}${action && "/"}${action}`;
}

/** Whole memories, by id. Looking at them here counts as no use. */
export async function fetched(ids) {
  const wanted = [...new Set(ids.filter(Boolean))].slice(0, MOST_IDS);
  const found = wanted.length ? (await post("/api/fetch", { ids: wanted, use: false })).results : [];
  return new Map(found.map((memory) => [memory.id, memory]));
}
