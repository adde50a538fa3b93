// Completion and help for the YAML editor, from the kind's schema, which the server hands out a field at a time.
const STEP = /(-)(?: +|$)|("[^"]*"|'[^']*'|[^\s#'"[{][^#]*?) *:(?: |$)| +/y;

// The dashes and the key that a line starts with, each with its column.
function stepsOf(text) {
  const steps = [];
  STEP.lastIndex = 0;
  for (let found; (found = STEP.exec(text)); ) {
    if (found[1]) steps.push({ column: found.index, step: 0 });
    if (found[2]) return [...steps, { column: found.index, step: found[2].replace(/^["']|["']$/g, "") }];
  }
  return steps;
}

// By indentation, not by a syntax tree: what is half typed does not parse.
function pathOf(doc, number, text) {
  const own = stepsOf(text);
  const path = own.map(({ step }) => step);
  let limit = own[0]?.column ?? text.search(/\S|$/);
  for (let above = number - 1; above > 0; above--) {
    for (const { column, step } of stepsOf(doc.line(above).text).reverse()) {
      // A list may stand as far left as its key.
      if (column > limit || (column === limit && !(path[0] === 0 && step !== 0))) continue;
      path.unshift(step);
      limit = column;
    }
  }
  return path;
}

// The other keys of the map in which a key starts after `before`.
function siblingsOf(doc, number, before) {
  const keys = new Set();
  // A dash starts an item, so nothing above it belongs to its map.
  for (const direction of before.includes("-") ? [1] : [-1, 1]) {
    for (let at = number + direction; at > 0 && at <= doc.lines; at += direction) {
      const { text } = doc.line(at);
      if (/^\s*(#|$)/.test(text)) continue;
      const outside = text.search(/\S/) < before.length;
      const key = stepsOf(text).find(({ column }) => column === before.length);
      if (key && !(outside && direction > 0)) keys.add(key.step);
      if (outside) break;
    }
  }
  return keys;
}

export function schemaAt(address) {
  const known = new Map();

  function describe(path) {
    const query = new URLSearchParams({ path: JSON.stringify(path) }).toString();
    if (!known.has(query)) {
      const forget = () => (known.delete(query), { fields: [], values: [] });
      known.set(query, fetch(`${address}?${query}`).then((answer) => (answer.ok ? answer.json() : forget())).catch(forget));
    }
    return known.get(query);
  }

  async function complete(context) {
    const { doc } = context.state;
    const line = doc.lineAt(context.pos);
    const word = context.matchBefore(/[\w./-]*/);
    if (/^-?$/.test(word.text) && !context.explicit) return null;
    const before = line.text.slice(0, word.from - line.from);
    const { fields, values } = await describe(pathOf(doc, line.number, before));
    const hasColon = line.text.slice(context.pos - line.from).includes(":");
    const taken = siblingsOf(doc, line.number, before);
    const keys = fields.filter(({ name }) => !taken.has(name)).map(({ name, type, description, required }) => (
      { label: name, apply: hasColon ? name : `${name}: `, detail: type, info: description || undefined, boost: required ? 1 : 0 }
    ));
    const options = [...(/^[ -]*$/.test(before) ? keys : []), ...values.map((label) => ({ label }))];
    return { from: word.from, options, validFor: /^[\w./-]*$/ };
  }

  async function help({ doc, selection }) {
    const line = doc.lineAt(selection.main.head);
    const path = pathOf(doc, line.number, line.text);
    const { type, description } = await describe(path);
    return { name: path.findLast((step) => step !== 0) ?? "", type, description };
  }

  return { complete, help };
}
