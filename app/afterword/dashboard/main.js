// Starts the dashboard, at the sign-in if the server wants a key.
import { key, send } from "./api.js";
import { Frame } from "./frame.js";
import { html, render } from "./lib.js";
import { Loaded, useLoad } from "./loader.js";
import { SignIn, finishSignIn } from "./signin.js";

async function loadIdentity() {
  const access = await send("GET", "/health/access");
  return { access, me: access.needs_key && !key.get() ? null : await send("GET", "/api/whoami") };
}

function App({ failure }) {
  const currentKey = key.use();
  const state = useLoad(loadIdentity, currentKey);
  if (!state.data)
    return html`
      <main><${Loaded} state=${state} /></main>
    `;
  const { access, me } = state.data;
  // `me` still describes the previous key until the server has answered again.
  if (me && (currentKey || !access.needs_key))
    return html`
      <${Frame} me=${me} />
    `;
  return html`
    <${SignIn} access=${access} failure=${failure} />
  `;
}

render(
  html`
    <${App} failure=${await finishSignIn()} />
  `,
  document.getElementById("app"),
);
