// Rewording a note.
import { act } from "../acting.js";
import { get, memoryPath, put } from "../api.js";
import { Choice, Field, Input, fieldsOf } from "../fields.js";
import { TYPES, listText } from "../format.js";
import { html, useLayoutEffect, useRef, useState } from "../lib.js";
import { reload } from "../loading.js";
import { Text } from "../memories.js";
import { Form } from "../once.js";

const LABELS = { body: "Text", hook: "One line for the board", tags: "Tags", memory_type: "Type" };
const valueOf = (note, name) => (name === "tags" ? listText(note.tags) : note[name]);

// If the sign-in has ended, what was typed waits in this tab until the note is shown again.
const draftKey = (note) => `afterword.draft.${note.uuid}`;
export const draftOf = (note) => JSON.parse(sessionStorage.getItem(draftKey(note)));

/** Saves `fields` unless one of them was changed since `seen`. Then it gives that note, and the fields' names. */
async function saveUnlessChanged(seen, fields) {
  try {
    await put(memoryPath(seen.id), { ...fields, if_revision: seen.revision });
    return null;
  } catch (error) {
    if (error.status !== 409) throw error;
    const note = await get(memoryPath(seen.id));
    // It was refused for another cause, such as that a later note replaced it.
    if (note.id === seen.id && note.revision === seen.revision) throw error;
    const names = Object.keys(fields).filter((name) => valueOf(note, name) !== valueOf(seen, name));
    return names.length ? { note, names } : saveUnlessChanged(note, fields);
  }
}

function Clash({ clash: { note, names } }) {
  const field = (name) => html`
    <div class="meta">${LABELS[name]}, as it is now</div>
    <${Text} text=${valueOf(note, name) || "(empty)"} />
  `;
  return html`
    <div role="alert">
      <p class="notice warn">This note was changed elsewhere while you edited it. Yours is not saved yet.</p>
      ${names.map(field)}
    </div>
  `;
}

export function Editor({ note: latest, close, cancel }) {
  // The fields keep what the note was when they opened, whatever is read meanwhile.
  const { note, typed = {} } = useRef(draftOf(latest) ?? { note: latest }).current;
  const [clash, setClash] = useState();
  const text = useRef();
  const opened = useRef();
  useLayoutEffect(() => {
    opened.current = fieldsOf(text.current.form);
    for (const [name, value] of Object.entries(typed)) text.current.form.elements[name].value = value;
    sessionStorage.removeItem(draftKey(note));
    text.current.focus();
  }, []);
  const save = async (form) => {
    // Only what was changed here: an agent may have changed the rest since.
    const changed = Object.entries(fieldsOf(form)).filter(([name, value]) => value !== opened.current[name]);
    if (!changed.length) return close();
    const fields = Object.fromEntries(changed);
    // An empty text would not be sent.
    if (fields.tags === "") fields.tags = [];
    if (fields.hook === "") fields.hook = " ";
    // Of the other edit, the user has seen only the fields that were shown.
    const shown = Object.fromEntries((clash?.names ?? []).map((name) => [name, clash.note[name]]));
    const keepDraft = (error) => {
      const draft = { note, typed: Object.fromEntries(changed) };
      if (error.status === 401) sessionStorage.setItem(draftKey(note), JSON.stringify(draft));
      throw error;
    };
    await act(async () => {
      const found = await saveUnlessChanged({ ...note, ...shown }, fields).catch(keepDraft);
      if (found) {
        setClash({ note: found.note, names: [...new Set([...Object.keys(shown), ...found.names])] });
        return reload();
      }
      close();
      return "body" in fields ? "Saved. The earlier text is kept as a revision." : "Saved.";
    });
  };
  return html`
    <${Form} class="editor" work=${save}>
      <${Field} label=${LABELS.body}>
        <textarea ref=${text} name="body" rows="8" required defaultValue=${note.body}></textarea>
      <//>
      <${Input} label=${LABELS.hook} name="hook" value=${note.hook} />
      <div class="fields">
        <${Input} label=${LABELS.tags} name="tags" value=${listText(note.tags)} />
        <${Choice} label=${LABELS.memory_type} name="memory_type" options=${TYPES} value=${note.memory_type} />
      </div>
      ${
        clash &&
        html`
          <${Clash} clash=${clash} />
        `
      }
      <div class="row">
        <button class="solid">${clash ? "Replace it with mine" : "Save"}</button>
        <button type="button" onClick=${cancel}>Cancel</button>
      </div>
    <//>
  `;
}
