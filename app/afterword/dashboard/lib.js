// Templates make elements, and put every value in as text or as an attribute. None parses HTML.
import { h } from "preact";
import htm from "./vendor/htm/htm.mjs";

export { render } from "preact";
export { useEffect, useLayoutEffect, useRef, useState } from "./vendor/preact/hooks.mjs";
export const html = htm.bind(h);
