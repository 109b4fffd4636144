// Starts the dashboard, at the sign-in if the server wants a key.
import { key, send } from "./api.js";
import { Frame } from "./frame.js";
import { html, render } from "./lib.js";
import { Loaded, useLoad } from "./loading.js";
import { SignIn, finishSignIn } from "./signin.js";

async function whoIsHere() {
  const ways = await send("GET", "/health/access");
  return { ways, me: ways.needs_key && !key.get() ? null : await send("GET", "/api/whoami") };
}

function App({ failure }) {
  const held = key.use();
  const state = useLoad(whoIsHere, held);
  if (!state.data)
    return html`
      <main><${Loaded} state=${state} /></main>
    `;
  const { ways, me } = state.data;
  // `me` is of the last key until the server has been asked again.
  if (me && (held || !ways.needs_key))
    return html`
      <${Frame} me=${me} />
    `;
  return html`
    <${SignIn} ways=${ways} failure=${failure} />
  `;
}

render(
  html`
    <${App} failure=${await finishSignIn()} />
  `,
  document.getElementById("app"),
);
