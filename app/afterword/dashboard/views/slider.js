// The time that the facts are shown as of.
import { moment, short } from "../format.js";
import { html, useEffect, useRef, useState } from "../lib.js";
import { go, here } from "../route.js";

const STEPS = 200;
const SETTLE_MILLISECONDS = 120;

/** The server reads more than a browser does, and in its own zone. Only an exact time is the same to both. */
const isExact = (time) => /^\d{4}-.*T.*(Z|[+-]\d\d:\d\d)$/.test(time) && !Number.isNaN(Date.parse(time));

/** Its right end is now. It tells the URL once the hand has rested. */
export function Slider({ since, at }) {
  const [start, end] = [new Date(since).getTime(), useRef(Date.now()).current];
  const placeOf = (time) => Math.round((STEPS * ((Date.parse(time) || end) - start)) / (end - start));
  const [held, setHeld] = useState(null);
  const timeOf = (place) =>
    place < STEPS ? new Date(Math.ceil(start + ((end - start) * place) / STEPS) + 1).toISOString() : null;
  useEffect(() => {
    if (held === null) return;
    const timer = setTimeout(() => {
      go(here({ at: timeOf(held) }), { replace: true });
      setHeld(null);
    }, SETTLE_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [held]);
  const time = held === null ? at : timeOf(held);
  const words = isExact(time) ? moment(time) : short(time ?? "Now", 40);
  return html`
    <label class="field slider">
      <span>
        As of${" "}
        <b>${words}</b>
      </span>
      <input
        type="range"
        min="0"
        max=${STEPS}
        value=${held ?? placeOf(at)}
        aria-label="Time"
        aria-valuetext=${words}
        onInput=${(event) => setHeld(Number(event.target.value))}
      />
    </label>
  `;
}
