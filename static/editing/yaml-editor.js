// CodeMirror in place of the YAML textarea, which stays in the form, hidden, and always holds the same text.
// One view outlives the answers that replace the form, and with it the cursor, the folds and what can be undone.
// It lives in a shadow root, where its styles need no exception from the content security policy.
import * as cm from "../vendor/codemirror.min.js";
import { schemaAt } from "./yaml-schema.js";

const byId = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const host = make("div", { id: "editor-code" });
const root = host.attachShadow({ mode: "open", delegatesFocus: true });
const helpLine = make("p", { id: "editor-field", className: "editor-help", tabIndex: 0 });
const schema = schemaAt(byId("editor-form").dataset.schema);
const attributes = new cm.Compartment();
const undoable = new cm.Compartment();
const language = cm.yaml();
const locks = new MutationObserver(() => box && view.dispatch({ effects: attributes.reconfigure(attributesOfBox()) }));
const KEYS = "Ctrl-Space completes, Ctrl-F searches. Tab indents; Esc, then Tab, leaves the editor.";
let box, scroll, helpTimer, markTimer;
let remarks = []; // The server's, which move with the text until its next answer.

const surface = { background: "var(--surface)", color: "var(--text)", borderColor: "var(--border)" };
const theme = cm.EditorView.theme({
  "&": { ...surface, maxHeight: "max(240px, 100vh - 370px)", border: "1px solid var(--border-strong)", borderRadius: "6px", fontSize: "12.5px" },
  "&.cm-focused": { outline: "2px solid var(--text)", outlineOffset: "-1px" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "20px", borderRadius: "6px" },
  ".cm-content, .cm-gutter": { minHeight: "240px" },
  "& .cm-content": { caretColor: "var(--text)" },
  "& .cm-gutters": { background: "var(--bg)", color: "var(--muted)", borderColor: "var(--border)" },
  "& .cm-activeLineGutter, & .cm-selectionMatch, & .cm-foldPlaceholder": { background: "var(--sunken)", color: "var(--text)" },
  "& .cm-searchMatch": { background: "var(--glow)", outline: "1px solid var(--border-strong)" },
  "& .cm-searchMatch.cm-searchMatch-selected": { background: "var(--glow)", outline: "2px solid var(--text)" },
  "& .cm-panels, & .cm-tooltip": { ...surface, zIndex: 1, borderRadius: "6px", fontFamily: "var(--font)" },
  "& .cm-button, & .cm-textfield": { ...surface, borderColor: "var(--border-strong)", borderRadius: "4px", fontSize: "12.5px" },
  "& .cm-panel.cm-search [name=close]": { color: "inherit" },
  "& .cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--glow)", color: "var(--text)" },
  "& .cm-completionInfo": { maxHeight: "240px", overflow: "hidden" },
  // The library draws these with data: images, which the policy refuses.
  "& .cm-lintRange-error": { backgroundImage: "none", textDecoration: "underline wavy var(--failed)", textUnderlineOffset: "4px" },
  "& .cm-lint-marker-error": { content: "normal", width: "9px", height: "9px", margin: "3px 2px", background: "var(--failed)", transform: "rotate(45deg)" },
});
const highlighting = cm.HighlightStyle.define([
  { tag: cm.tags.propertyName, color: "var(--code-key)" },
  { tag: [cm.tags.comment, cm.tags.meta], color: "var(--muted)", fontStyle: "italic" },
  { tag: [cm.tags.punctuation, cm.tags.labelName, cm.tags.typeName], color: "var(--muted)" },
]);

function attributesOfBox() {
  const named = { "aria-label": "YAML", "aria-invalid": String(box.hasAttribute("aria-invalid")), tabindex: "0" };
  return [cm.EditorState.readOnly.of(box.readOnly), cm.EditorView.contentAttributes.of(named)];
}

async function showHelp() {
  const { state } = view;
  const { name, type, description } = await schema.help(state);
  if (!state.selection.eq(view.state.selection)) return;
  helpLine.replaceChildren(...(type && name ? [make("b", { textContent: name }), ` ${type}. ${description}`] : [KEYS]));
}

function onUpdate({ changes, docChanged, selectionSet, state }) {
  if (docChanged) {
    remarks = remarks.filter(({ from, to }) => !changes.touchesRange(from, to))
      .map((each) => ({ ...each, from: changes.mapPos(each.from), to: changes.mapPos(each.to) }));
    clearTimeout(markTimer);
    markTimer = setTimeout(mark, 400);
  }
  if (docChanged && box.value !== state.doc.toString()) {
    box.value = state.doc.toString();
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }
  if (!selectionSet) return;
  clearTimeout(helpTimer);
  helpTimer = setTimeout(showHelp, 150);
}

// Left to itself, Chromium would carry the selection's colour over in a style attribute, which the policy refuses.
function beforeinput({ inputType, data }) {
  const { state } = view;
  const chosen = root.getSelection?.();
  if (inputType !== "insertText" || data === null || state.readOnly || chosen?.type !== "Range") return false;
  const range = chosen.getRangeAt(0);
  let [from, to] = [view.posAtDOM(range.startContainer, range.startOffset), view.posAtDOM(range.endContainer, range.endOffset)];
  // The state may not have heard of the selection yet, and the page holds only the lines in sight.
  if (state.selection.main.from <= from && state.selection.main.to >= to) ({ from, to } = state.selection.main);
  const insert = state.toText(data);
  view.dispatch({ changes: { from, to, insert }, selection: { anchor: from + insert.length }, userEvent: "input.type", scrollIntoView: true });
  return true;
}

// Below a key without a value, its fields begin.
function openBlock({ state }) {
  const { empty, head } = state.selection.main;
  const line = state.doc.lineAt(head);
  const start = empty && !state.readOnly && line.text.match(/^(([ -]*)[^#]+:) *$/);
  if (!start || head < line.from + start[1].length) return false;
  const [from, insert] = [line.from + start[1].length, `\n${" ".repeat(start[2].length + 2)}`];
  view.dispatch({ changes: { from, to: line.to, insert }, selection: { anchor: from + insert.length }, userEvent: "input", scrollIntoView: true });
  return true;
}

const view = new cm.EditorView({ root, parent: root });
const freshState = () => cm.EditorState.create({
  doc: box.value,
  extensions: [
    attributes.of(attributesOfBox()), theme, language, cm.syntaxHighlighting(highlighting),
    cm.lintGutter(), cm.lineNumbers(), cm.foldGutter(), cm.highlightActiveLineGutter(), cm.highlightSpecialChars(),
    undoable.of(cm.history()), cm.search({ top: true }), cm.highlightSelectionMatches(),
    cm.autocompletion({ override: [schema.complete], icons: false }),
    cm.keymap.of([{ key: "Enter", run: openBlock }]),
    // Ctrl-Enter saves.
    cm.keymap.of([...cm.searchKeymap, ...cm.foldKeymap, ...cm.historyKeymap, cm.indentWithTab, ...cm.defaultKeymap.filter(({ key }) => key !== "Mod-Enter")]),
    cm.EditorView.updateListener.of(onUpdate), cm.EditorView.domEventHandlers({ beforeinput }),
  ],
});

// Only the part that differs is replaced, so that the cursor stays at its text.
function follow() {
  const [old, text] = [view.state.doc.toString(), box.value];
  let [from, tail] = [0, 0];
  while (from < old.length && old[from] === text[from]) from++;
  while (from + tail < Math.min(old.length, text.length) && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  const changes = { from, to: old.length - tail, insert: text.slice(from, text.length - tail) };
  view.dispatch({ changes, annotations: cm.Transaction.addToHistory.of(false), effects: attributes.reconfigure(attributesOfBox()) });
  // Steps that were taken in another text would garble this one if they were undone.
  if (old !== text) for (const extension of [[], cm.history()]) view.dispatch({ effects: undoable.reconfigure(extension) });
}

const lineAt = (number) => view.state.doc.line(Math.min(Number(number), view.state.doc.lines));

function repeatedKeys({ doc }) {
  const [found, maps] = [[], []];
  // Parsing more would hold up typing. The server refuses a repeated key at any size.
  if (doc.length > 200_000) return found;
  language.language.parser.parse(doc.toString()).iterate({
    enter({ name, from, to }) {
      if (name.endsWith("Mapping")) maps.push(new Map());
      if (name !== "Key" || !maps.length) return;
      const key = doc.sliceString(from, to).trim().replace(/^["']|["']$/g, "");
      const first = maps.at(-1).get(key);
      if (first) found.push({ from, to, message: `“${key}” is on line ${first} already.` });
      else if (key !== "<<") maps.at(-1).set(key, doc.lineAt(from).number);
    },
    leave: ({ name }) => name.endsWith("Mapping") && maps.pop(),
  });
  return found;
}

function mark() {
  const repeated = repeatedKeys(view.state).filter(({ from }) => !remarks.some((each) => each.from === from));
  view.dispatch(cm.setDiagnostics(view.state, [...remarks, ...repeated].map((each) => ({ ...each, severity: "error" }))));
}

function markErrors() {
  remarks = [...document.querySelectorAll("#editor-remarks [data-line]")].map(({ dataset }) => {
    const { from, to, text } = lineAt(dataset.line);
    return { from: from + text.search(/\S|$/), to, message: dataset.message };
  });
  mark();
}

export function show(focused) {
  const [earlier, now] = [box, byId("editor-yaml")];
  if (now === earlier) return;
  if (!(box = now)) return;
  const typing = document.activeElement === box;
  box.hidden = true;
  box.after(host, helpLine);
  locks.observe(box, { attributeFilter: ["readonly"] });
  if (earlier) {
    follow();
    view.scrollDOM.scrollTo(scroll);
  } else {
    view.setState(freshState());
    view.dispatch({ selection: { anchor: typing ? box.selectionStart : 0, head: typing ? box.selectionEnd : 0 } });
    helpLine.textContent = KEYS;
  }
  markErrors();
  if (focused || typing) view.focus();
}

export function select(number) {
  const { from, to } = lineAt(number);
  host.scrollIntoView({ block: "nearest" });
  view.dispatch({ selection: { anchor: from, head: to }, effects: cm.EditorView.scrollIntoView(from, { y: "center" }) });
  view.focus();
}

document.addEventListener("htmx:before:swap", () => {
  if (host.isConnected) scroll = { top: view.scrollDOM.scrollTop, left: view.scrollDOM.scrollLeft };
});
// The page's own keys, such as "/", are text here.
host.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || event.stopPropagation());
