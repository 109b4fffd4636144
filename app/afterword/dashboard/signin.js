// Signing in: with a key, or through GitHub by the code flow with PKCE.
import { say } from "./acting.js";
import { keepKey, send } from "./api.js";
import { Field, fieldsOf } from "./fields.js";
import { html, useLayoutEffect, useRef, useState } from "./lib.js";
import { Button, Form } from "./once.js";
import { go } from "./route.js";

const CLIENT = "afterword-dashboard";
const FLOW = "afterword.flow";

const base64 = (bytes) =>
  btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
const random = () => base64(crypto.getRandomValues(new Uint8Array(32)));

async function toGitHub(url) {
  // The flow ends there, and this tab's storage is of one origin.
  if (location.origin !== new URL(url).origin) return location.assign(`${url}/${location.hash}`);
  const flow = { state: random(), verifier: random(), hash: location.hash };
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(flow.verifier));
  sessionStorage.setItem(FLOW, JSON.stringify(flow));
  const challenge = base64(new Uint8Array(digest));
  const asked = { client_id: CLIENT, response_type: "code", state: flow.state, code_challenge: challenge };
  location.assign(`authorize?${new URLSearchParams(asked)}`);
}

/** Ends a sign-in that has just come back. Gives the cause if it failed. */
export async function finishSignIn() {
  const back = new URLSearchParams(location.search);
  const flow = JSON.parse(sessionStorage.getItem(FLOW));
  if (!back.has("state")) return null;
  sessionStorage.removeItem(FLOW);
  go(location.pathname + (flow?.hash ?? ""), { replace: true });
  if (flow?.state !== back.get("state") || !back.has("code")) return "The sign-in was not finished.";
  const proof = { code: back.get("code"), code_verifier: flow.verifier };
  const body = new URLSearchParams({ client_id: CLIENT, grant_type: "authorization_code", ...proof });
  return send("POST", "/token", { body, as: null }).then(
    (reply) => keepKey(reply.access_token),
    (error) => error.message,
  );
}

/** Gives the cause if the token may still work. One that the server refuses has ended already. */
const revoke = (id) =>
  send("DELETE", `/api/tokens/${id}`).then(
    (reply) => reply.id !== id && "What answered is not afterword.",
    (error) => error.status !== 401 && error.message,
  );

export async function signOut(me) {
  const cause = me.credential === "dashboard" && (await revoke(me.token_id));
  if (!cause) return keepKey(null);
  say(`You are still signed in, since the token could not be revoked. ${cause} Then sign out again.`, { isBad: true });
}

export function SignIn({ ways, failure }) {
  const [cause, setCause] = useState(failure);
  const field = useRef();
  // A browser heeds `autofocus` only once a page. A wrong key is selected, to be typed over.
  const toField = () => {
    field.current.focus();
    field.current.select();
  };
  useLayoutEffect(toField, []);
  const refuse = (text) => {
    setCause(text);
    toField();
  };
  const withKey = async (form) => {
    const typed = fieldsOf(form).key.trim();
    if (!/^[ -~]+$/.test(typed)) return refuse("A key is one line of ASCII.");
    await send("GET", "/api/whoami", { as: typed }).then(
      () => keepKey(typed),
      (error) => refuse(error.message),
    );
  };
  return html`
    <main class="sign-in">
      <img src="dashboard/icon.svg" alt="" width="40" height="40" />
      <h1>Sign in to afterword</h1>
      ${
        cause &&
        html`
          <p class="notice bad" role="alert">${cause}</p>
        `
      }
      ${
        ways.github &&
        html`
          <${Button} class="solid" work=${() => toGitHub(ways.url)}>Sign in with GitHub<//>
        `
      }
      <${Form} work=${withKey}>
        <${Field} label="Key or token">
          <input ref=${field} name="key" type="password" required autocomplete="current-password" />
        <//>
        <button class=${ways.github ? "" : "solid"}>Sign in</button>
      <//>
      <p class="soft">
        It is kept in this tab only.${" "}
        <code>afterword token create</code>
        ${" "}makes a token.
      </p>
    </main>
  `;
}
