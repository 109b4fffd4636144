// Signs in with a key, or through GitHub by OAuth's code flow with PKCE.
import { showToast } from "./actions.js";
import { send, storeKey } from "./api.js";
import { Button, Field, Form, fieldsOf } from "./forms.js";
import { html, useLayoutEffect, useRef, useState } from "./lib.js";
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
  // The flow returns to the server's public URL, and session storage is per origin, so it must start there too.
  if (location.origin !== new URL(url).origin) return location.assign(`${url}/${location.hash}`);
  const flow = { state: random(), verifier: random(), hash: location.hash };
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(flow.verifier));
  sessionStorage.setItem(FLOW, JSON.stringify(flow));
  const challenge = base64(new Uint8Array(digest));
  const params = { client_id: CLIENT, response_type: "code", state: flow.state, code_challenge: challenge };
  location.assign(`authorize?${new URLSearchParams(params)}`);
}

/** Completes a sign-in when the browser returns from GitHub. Returns the error's message if it failed. */
export async function finishSignIn() {
  const params = new URLSearchParams(location.search);
  const flow = JSON.parse(sessionStorage.getItem(FLOW));
  if (!params.has("state")) return null;
  sessionStorage.removeItem(FLOW);
  go(location.pathname + (flow?.hash ?? ""), { replace: true });
  if (flow?.state !== params.get("state") || !params.has("code")) return "The sign-in was not finished.";
  const proof = { code: params.get("code"), code_verifier: flow.verifier };
  const body = new URLSearchParams({ client_id: CLIENT, grant_type: "authorization_code", ...proof });
  return send("POST", "/token", { body, as: null }).then(
    (reply) => storeKey(reply.access_token),
    (error) => error.message,
  );
}

/** Revokes a token, and returns an error's message if it may still work. A 401 means that it has already ended. */
const revoke = (id) =>
  send("DELETE", `/api/tokens/${id}`).then(
    (reply) => reply.id !== id && "What answered is not afterword.",
    (error) => error.status !== 401 && error.message,
  );

export async function signOut(me) {
  const cause = me.credential === "dashboard" && (await revoke(me.token_id));
  if (!cause) return storeKey(null);
  showToast(`You are still signed in, since the token could not be revoked. ${cause} Then sign out again.`, {
    isBad: true,
  });
}

export function SignIn({ access, failure }) {
  const [cause, setCause] = useState(failure);
  const field = useRef();
  // A browser honours `autofocus` only once per page. A wrong key is selected, so that typing replaces it.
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
      () => storeKey(typed),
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
        access.github &&
        html`
          <${Button} class="solid" work=${() => toGitHub(access.url)}>Sign in with GitHub<//>
        `
      }
      <${Form} work=${withKey}>
        <${Field} label="Key or token">
          <input ref=${field} name="key" type="password" required autocomplete="current-password" />
        <//>
        <button class=${access.github ? "" : "solid"}>Sign in</button>
      <//>
      <p class="soft">
        It is kept in this tab only.${" "}
        <code>afterword token create</code>
        ${" "}makes a token.
      </p>
    </main>
  `;
}
