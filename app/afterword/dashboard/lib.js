// Preact and its `html` templates, which insert every value as text or as an attribute and never parse it as HTML.
import { h } from "preact";
import htm from "./vendor/htm/htm.mjs";

export { render } from "preact";
export { useEffect, useLayoutEffect, useRef, useState } from "./vendor/preact/hooks.mjs";
export const html = htm.bind(h);
