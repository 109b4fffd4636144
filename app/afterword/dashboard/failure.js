// Why a view could not be read, and the way on from there.
import { sentence } from "./format.js";
import { html } from "./lib.js";
import { Empty } from "./parts.js";
import { here, href, route } from "./route.js";

// Where a link calls a field of the API by another name.
const IN_LINKS = { around: "turn", as_of: "at", group_id: "group", query: "q", user_id: "user" };

/** To ask again would not help, so it offers the same link without what was refused. */
function Unreadable({ error: { message, faults } }) {
  const { query } = route.get();
  const fields = new Set(faults.map(({ field }) => field.replace(/\W.*/s, "")));
  // Without its id, a link is to nothing.
  const names = [...fields].map((own) => IN_LINKS[own] ?? own).filter((own) => own !== "id" && own in query);
  const causes = new Set(faults.map(({ cause }) => cause));
  const without = here({ cursor: query.cursor, ...Object.fromEntries(names.map((own) => [own, null])) });
  const listed = names.map((own) => `“${own}”`).join(" and ");
  return html`
    <div role="alert">
      <${Empty} title=${listed ? `The value of ${listed} cannot be used.` : "This link cannot be read."}>
        ${sentence([...causes].join("; ") || message)}${" "}
        <a href=${listed ? without : "#/search"}>${listed ? "Leave it out." : "Go to the search."}</a>
      <//>
    </div>
  `;
}

export function Failure({ error, retry }) {
  if ([400, 422].includes(error.status))
    return html`
      <${Unreadable} error=${error} />
    `;
  if (error.status === 404) {
    return html`
      <${Empty} title="It is not here.">
        It may have been forgotten, or be another user's.${" "}
        <a href=${href("search")}>Go to the search.</a>
      <//>
    `;
  }
  return html`
    <div class="notice bad" role="alert">
      <span>${error.message}</span>
      <button onClick=${retry}>Try again</button>
    </div>
  `;
}
