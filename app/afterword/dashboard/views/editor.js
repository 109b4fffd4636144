// The form that edits a note.
import { act } from "../actions.js";
import { get, memoryPath, put } from "../api.js";
import { TYPES, listText } from "../format.js";
import { Choice, Field, Form, Input, fieldsOf } from "../forms.js";
import { html, useLayoutEffect, useRef, useState } from "../lib.js";
import { reload } from "../loader.js";
import { Text } from "../memories.js";

const LABELS = { body: "Text", hook: "One line for the board", tags: "Tags", memory_type: "Type" };
const valueOf = (note, name) => (name === "tags" ? listText(note.tags) : note[name]);

// If the sign-in has expired, the draft is kept in this tab until the note is shown again.
const draftKey = (note) => `afterword.draft.${note.uuid}`;
export const draftOf = (note) => JSON.parse(sessionStorage.getItem(draftKey(note)));

/**
 * Saves `fields`, unless one of them has changed since `seen`. In that case it returns the current note and the names
 * of those fields.
 */
async function saveUnlessChanged(seen, fields) {
  try {
    await put(memoryPath(seen.id), { ...fields, if_revision: seen.revision });
    return null;
  } catch (error) {
    if (error.status !== 409) throw error;
    const note = await get(memoryPath(seen.id));
    // The 409 has another cause, such as that a later note superseded this one.
    if (note.id === seen.id && note.revision === seen.revision) throw error;
    const names = Object.keys(fields).filter((name) => valueOf(note, name) !== valueOf(seen, name));
    return names.length ? { note, names } : saveUnlessChanged(note, fields);
  }
}

function Conflict({ conflict: { note, names } }) {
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
  // The fields keep the note as it was when the editor opened, even if the page reloads it.
  const { note, typed = {} } = useRef(draftOf(latest) ?? { note: latest }).current;
  const [conflict, setConflict] = useState();
  const text = useRef();
  const opened = useRef();
  useLayoutEffect(() => {
    opened.current = fieldsOf(text.current.form);
    for (const [name, value] of Object.entries(typed)) text.current.form.elements[name].value = value;
    sessionStorage.removeItem(draftKey(note));
    text.current.focus();
  }, []);
  const save = async (form) => {
    // Only the fields that the user changed are sent, since an agent may have changed the others.
    const changed = Object.entries(fieldsOf(form)).filter(([name, value]) => value !== opened.current[name]);
    if (!changed.length) return close();
    const fields = Object.fromEntries(changed);
    // Empty strings are left out of requests, so a cleared field needs another value.
    if (fields.tags === "") fields.tags = [];
    if (fields.hook === "") fields.hook = " ";
    // Of the other edit, the user has seen only the fields that were shown.
    const shown = Object.fromEntries((conflict?.names ?? []).map((name) => [name, conflict.note[name]]));
    const keepDraft = (error) => {
      const draft = { note, typed: Object.fromEntries(changed) };
      if (error.status === 401) sessionStorage.setItem(draftKey(note), JSON.stringify(draft));
      throw error;
    };
    await act(async () => {
      const found = await saveUnlessChanged({ ...note, ...shown }, fields).catch(keepDraft);
      if (found) {
        setConflict({ note: found.note, names: [...new Set([...Object.keys(shown), ...found.names])] });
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
        conflict &&
        html`
          <${Conflict} conflict=${conflict} />
        `
      }
      <div class="row">
        <button class="solid">${conflict ? "Replace it with mine" : "Save"}</button>
        <button type="button" onClick=${cancel}>Cancel</button>
      </div>
    <//>
  `;
}
