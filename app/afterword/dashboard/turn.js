// Shows a turn: each part as what it is, in the order that it happened, with the long ones folded.
import { count, short } from "./format.js";
import { html } from "./lib.js";
import { Message, Said, laidOut } from "./memories.js";
import { useFold } from "./place.js";

const LINE_CHARS = 160;
// More commands than this in a row share one fold.
const MAX_LOOSE_COMMANDS = 3;

const isTool = ({ kind }) => kind === "command" || kind === "error";
const isOneLine = (text) => text.length <= LINE_CHARS && !text.includes("\n");

/** Returns the line that stands for a folded text. A heading's marks and a leading exit code say nothing. */
const gist = (text) => short(text.replace(/^Exit code \d+\s+(?=\S)/, "").replace(/^#+ /gm, ""), LINE_CHARS);

function Fold({ name, summary, isOpenAtFirst, children }) {
  const [isOpen, setOpen] = useFold(name, isOpenAtFirst);
  const toggled = ({ target }) => target.open !== isOpen && setOpen(target.open);
  return html`
    <details open=${isOpen} onToggle=${toggled}>
      <summary>${summary}</summary>
      ${children}
    </details>
  `;
}

/** Gives a `mark` to the part that holds the passage, whose edges count the code points of the turn's text. */
function marked(parts, turn, passage) {
  if (!passage) return parts;
  const edges = passage.split("-").map((edge) => [...turn.text].slice(0, edge).join("").length);
  let end = 0;
  return parts.map((part) => {
    if (isTool(part)) return part;
    const start = turn.text.indexOf(`: ${part.text}`, end) + 2;
    end = start + part.text.length;
    return start <= edges[0] && edges[0] < end ? { ...part, mark: edges.map((edge) => edge - start) } : part;
  });
}

/** Sorts the parts into rows. Each is one part, or a long run of commands. */
function rowsOf(parts) {
  const runs = [];
  for (const part of parts) {
    if (part.kind === "command" && runs.at(-1)?.[0].kind === "command") runs.at(-1).push(part);
    else runs.push([part]);
  }
  return runs.flatMap((run) => (run.length > MAX_LOOSE_COMMANDS ? [run] : run.map((part) => [part])));
}

const Commands = ({ parts, name }) => html`
  <${Said} role="tool" kind="command">
    <${Fold} name=${name} summary="${count(parts.length, "command")}: ${gist(parts[0].text)}">
      ${parts.map(({ text }) => html`<pre>${text}</pre>`)}
    <//>
  <//>
`;

const Tool = ({ part: { kind, text }, name }) => html`
  <${Said} role="tool" kind=${kind}>
    ${
      isOneLine(text)
        ? html`<code>${text}</code>`
        : html`<${Fold} name=${name} summary=${gist(text)}><pre>${text}</pre><//>`
    }
  <//>
`;

/** A plan or a subagent's report, which is not what the agent said to the user. */
function Document({ part: { role, kind, text, mark }, name }) {
  const whole = html`<p class="text" dir="auto">${laidOut(text, mark)}</p>`;
  return html`
    <${Said} role=${role} kind=${kind}>
      ${
        isOneLine(text)
          ? whole
          : html`<${Fold} name=${name} summary=${gist(text)} isOpenAtFirst=${Boolean(mark)}>${whole}<//>`
      }
    <//>
  `;
}

function Row({ parts, name, hasFinal }) {
  const [part] = parts;
  if (parts.length > 1) return html`<${Commands} parts=${parts} name=${name} />`;
  if (isTool(part)) return html`<${Tool} part=${part} name=${name} />`;
  if (["plan", "report"].includes(part.kind)) return html`<${Document} part=${part} name=${name} />`;
  const isPassing = hasFinal && part.kind === "reply" && !part.final;
  return html`<${Message} ...${part} name=${name} tone=${isPassing ? "passing" : ""} />`;
}

function Todo({ turn: { id, todo } }) {
  if (!todo) return null;
  const items = todo.match(/^\[.\]/gm) ?? [];
  const done = items.filter((box) => box === "[x]").length;
  return html`
    <${Said} role="tool" label="To do">
      <${Fold} name="${id} todo" summary=${items.length ? `${done} of ${items.length} done` : gist(todo)}>
        <pre>${todo}</pre>
      <//>
    <//>
  `;
}

function Files({ turn: { id, files, changed_files: changed = [] } }) {
  if (!files.length) return null;
  const others = files.filter((file) => !changed.includes(file));
  const summary = `${count(files.length, "file")}${changed.length ? `, ${changed.length} changed` : ""}`;
  return html`
    <${Said} role="tool" kind="files">
      <${Fold} name="${id} files" summary=${summary}>
        <pre>${[...changed.map((file) => `${file} (changed)`), ...others].join("\n")}</pre>
      <//>
    <//>
  `;
}

/** `parts` are those of the replay, which has the commands and errors in their places. */
export function Turn({ turn, parts, passage }) {
  const hasFinal = parts.some((part) => part.final);
  return html`
    <div class="turn">
      ${rowsOf(marked(parts, turn, passage)).map(
        (row, place) => html`<${Row} parts=${row} name="${turn.id} ${place}" hasFinal=${hasFinal} />`,
      )}
      <${Todo} turn=${turn} />
      <${Files} turn=${turn} />
    </div>
  `;
}
