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
  if (state.data && !(state.data.me && (held || !state.data.ways.needs_key))) {
    return html`
      <${SignIn} ways=${state.data.ways} failure=${failure} />
    `;
  }
  return state.data
    ? html`
        <${Frame} me=${state.data.me} />
      `
    : html`
        <main><${Loaded} state=${state} /></main>
      `;
}

render(
  html`
    <${App} failure=${await finishSignIn()} />
  `,
  document.getElementById("app"),
);
