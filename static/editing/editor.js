// What the editor gains from JavaScript. Saving, previewing and rearranging all work without it.
(() => {
  const byId = (id) => document.getElementById(id);
  const form = () => byId("editor-form");
  const controls = () => [...form().querySelectorAll("textarea, select, input:not([type=hidden], [type=radio], [type=checkbox])")];
  const ours = (event) => event.detail.ctx?.target?.id === "editor";
  const edited = (control) => control.value !== (control.defaultValue ?? control.querySelector("[selected]")?.value);
  const dirty = () => "dirty" in form().dataset || controls().some(edited);
  const typedSince = ({ texts }) => controls().filter((control) => control.value !== texts.get(control.name));
  const inCode = (element) => element?.id === "editor-code";
  const inUse = () => dirty() || inCode(document.activeElement) || controls().includes(document.activeElement);
  const CODE = new URL("yaml-editor.js", document.currentScript.src);

  let request = null; // The one in flight, with the texts that the controls held when it left.
  let queued = []; // What was pressed meanwhile. Each is pressed again in the editor that the answer brings.
  let leaving = false;
  let behind = null; // A digest that the editor has moved past, while the page may still show it.
  let code = null; // yaml-editor.js, once the YAML view has been opened. If it does not load, the textarea stays.

  function showCode(focused) {
    if (code) code.show(focused);
    else if (byId("editor-yaml")) import(CODE).then((loaded) => (code = loaded).show(focused && !form().contains(document.activeElement)));
  }

  function compare() {
    const now = byId("object-state")?.dataset;
    if (!form()?.dataset.uid || !now || request) return;
    const { uid, digest, view } = form().dataset;
    if (now.editDigest !== behind) behind = null;
    const changed = behind === null && (now.uid !== uid || now.editDigest !== digest);
    if (changed && now.uid && !inUse()) {
      htmx.ajax("GET", `${form().getAttribute("action")}?view=${view}`, {
        source: "#editor", target: "#editor", swap: "outerHTML settle:0", refreshing: true,
      });
      return;
    }
    const note = byId("editor-meanwhile");
    note.hidden = !changed;
    note.textContent = !changed ? ""
      : !now.uid ? "It was deleted meanwhile. Your draft is kept."
      : now.uid !== uid ? "A new object has taken its name. Your draft is kept."
      : dirty() ? "It changed meanwhile. Saving asks before it overwrites anything."
      : "It changed meanwhile. The editor follows when you leave it.";
  }

  // A button that names a field by its place would hit another after an answer that moves fields.
  function postpone(event, button) {
    if (!request || request.ctx.refreshing) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    const action = button.value || button.id || "save";
    const repeated = action === (request.ctx.request.submitter?.value || "save") && !typedSince(request).length;
    if (!repeated && !queued.includes(action) && !(request.locked && action.includes(":"))) queued.push(action);
  }

  function resume() {
    const action = queued.shift();
    if (!action || leaving) return;
    const button = [...form().querySelectorAll("button, a")].find((each) => (each.value || each.id) === action);
    button ? button.click() : resume();
  }

  // The nearest thing to a button that its own answer has removed.
  function refocus(old) {
    for (let node = old.closest("[data-field]"); node; node = node.parentElement.closest("[data-field]")) {
      const now = [...form().querySelectorAll("[data-field]")].find((each) => each.dataset.field === node.dataset.field);
      const target = now?.querySelector(":scope > :is(input, select, textarea)") ?? now?.querySelector("button[value^=add], button");
      if (target) return target.focus();
    }
    (byId("editor-save") ?? byId("editor-as-form")).focus();
  }

  // What was typed during a save builds on what was sent, which lacks whatever the save took from others.
  // So the draft goes on from there, in its own controls, and the next save merges again or asks.
  function goOnFromSent(old) {
    form().elements.state.value = form().dataset.sent;
    form().dataset.dirty = "";
    if (byId("editor-yaml")) return;
    for (const problem of old.form.querySelectorAll(".editor-problem")) problem.remove();
    for (const control of old.form.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
    form().querySelector(".editor-body").replaceWith(old.form.querySelector(".editor-body"));
    old.focused.focus({ preventScroll: true });
  }

  // In place of a large spec's summary.
  function opened() {
    byId("editor").scrollIntoView();
    controls()[0]?.focus({ preventScroll: true });
    showCode(false);
  }

  showCode(false);
  document.addEventListener("submit", (event) => event.target === form() && postpone(event, event.submitter ?? {}), true);
  document.addEventListener("click", (event) => {
    // The second half of a double click may land on the Remove of the entry that has moved up.
    if (event.detail > 1 && event.target.closest?.("#editor button:not([value^=add])")) event.preventDefault();
    else if (event.target.id === "editor-discard") postpone(event, event.target);
  }, true);
  document.addEventListener("live:update", compare);
  document.addEventListener("focusout", (event) => {
    if (form()?.contains(event.target) && !form().contains(event.relatedTarget)) setTimeout(compare);
  });

  document.addEventListener("htmx:before:request", (event) => {
    if (!ours(event) || !form()) return;
    const { ctx } = event.detail;
    const texts = new Map(controls().map((control) => [control.name, control.value]));
    const ticks = new Set(form().querySelectorAll("input:checked"));
    request = { ctx, texts, ticks, late: [], ticked: [], digest: byId("object-state")?.dataset.editDigest, form: form() };
    // These answers rename or replace controls, or leave the page, so what is typed meanwhile would have nowhere to go.
    const renaming = controls().some((control) => control.name.startsWith("key:") && edited(control));
    const action = ctx.sourceElement.id === "editor-discard" ? "discard" : ctx.request.submitter?.value || "save";
    const creating = action === "recreate" || (action === "save" && !form().dataset.uid);
    if (!ctx.refreshing && (renaming || creating || /^(remove|form$|yaml$|discard$)/.test(action))) {
      request.locked = controls().filter((control) => !control.readOnly);
      for (const control of request.locked) control.readOnly = true;
    }
  });

  document.addEventListener("htmx:after:request", (event) => {
    if (!ours(event)) return;
    const { ctx } = event.detail;
    if (ctx.hx.redirect) leaving = true;
    else if (ctx.refreshing && (request?.ctx !== ctx || inUse())) event.preventDefault();
  });

  document.addEventListener("htmx:before:swap", (event) => {
    if (request?.ctx !== event.detail.ctx) return;
    request.late = typedSince(request);
    request.ticked = [...form().querySelectorAll("[type=radio], [type=checkbox]")].filter((box) => box.checked !== request.ticks.has(box));
    request.focused = document.activeElement;
    request.scroll = byId("editor-yaml")?.scrollTop;
    request.place = scrollY;
    request.top = form().getBoundingClientRect().top;
  });

  document.addEventListener("htmx:finally:request", (event) => {
    if (event.detail.ctx.sourceElement?.id === "editor-open" && form()) return opened();
    if (!request || request.ctx !== event.detail.ctx) return;
    const done = request;
    request = null;
    if (!leaving) for (const control of done.locked ?? []) control.readOnly = false;
    // htmx takes the next request only once this event is over.
    queueMicrotask(resume);
    if (form() === done.form) {
      if (!done.ctx.refreshing || inUse()) compare();
      return;
    }
    if (done.late.length && form().dataset.sent) goOnFromSent(done);
    // Browsers honour autofocus only while a page loads, and complain of it later.
    form().querySelector("[data-focus]")?.focus();
    const coding = inCode(done.focused) && byId("editor-yaml");
    if (!coding && document.activeElement === document.body && done.form.contains(done.focused)) refocus(done.focused);
    for (const old of done.ticked) {
      const box = [...form().elements].find((each) => each.name === old.name && each.value === old.value);
      if (box) box.checked = old.checked;
    }
    for (const old of done.late) {
      const control = form().elements[old.name];
      if (!control) continue;
      control.value = old.value;
      if (old === done.focused) control.setSelectionRange?.(old.selectionStart, old.selectionEnd);
      control.dispatchEvent(new Event("input", { bubbles: true }));
    }
    byId("editor-yaml")?.scrollTo(0, done.scroll ?? 0);
    showCode(coding);
    // The two views differ in height and width, and the browser would hold on to something below them.
    if (form().dataset.view !== done.form.dataset.view) scrollBy(0, form().getBoundingClientRect().top - done.top);
    // Unfolded fields come before their button, and the browser would follow it past them all.
    if (done.ctx.request.submitter?.value.startsWith("toggle") && scrollY > done.place) scrollTo(scrollX, done.place);
    (form().querySelector(".editor-problem") ?? byId("editor-outcome"))?.scrollIntoView({ block: "nearest" });
    if (done.ctx.refreshing || form().dataset.digest !== done.form.dataset.digest) behind = done.digest;
    compare();
  });

  document.addEventListener("input", (event) => {
    if (!form()?.contains(event.target) || !controls().includes(event.target)) return;
    form().querySelector(".editor-said").textContent = "";
    byId("editor-diff")?.remove();
    byId("editor-prediction")?.remove();
    if (event.target.value.includes("\n")) event.target.closest(".editor-entry:has(> * > input)")?.classList.add("editor-file");
    if (!byId("editor-meanwhile").hidden) compare();
    byId("editor-discard")?.toggleAttribute("hidden", !dirty());
  });

  document.addEventListener("keydown", (event) => {
    if (event.key !== "e" || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.closest("input, textarea, select, dialog") || !byId("editor")) return;
    event.preventDefault();
    form() ? (byId("editor-code") ?? controls()[0])?.focus() : byId("editor-open")?.click();
  });

  document.addEventListener("keydown", (event) => {
    const save = byId("editor-save");
    if (!save || !(event.ctrlKey || event.metaKey) || event.altKey || event.shiftKey) return;
    if (event.key.toLowerCase() === "s" || (event.key === "Enter" && form().contains(event.target))) {
      event.preventDefault();
      form().requestSubmit(save);
    }
  });

  // The browser takes a control behind the bar with Save to be in sight.
  document.addEventListener("keyup", ({ key, target }) => {
    if (key === "Tab" && target.closest?.(".editor-body")) target.scrollIntoView({ block: "nearest" });
  });

  document.addEventListener("click", (event) => {
    const line = event.target.closest?.("#editor [data-line]")?.dataset.line;
    if (!line) return;
    event.preventDefault();
    if (code) return code.select(line);
    const box = byId("editor-yaml");
    const lines = box.value.split("\n");
    const end = lines.slice(0, line).join("\n").length;
    box.focus();
    box.scrollIntoView({ block: "nearest" });
    box.setSelectionRange(end - (lines[line - 1] ?? "").length, end);
    box.scrollTop = (line - 4) * parseFloat(getComputedStyle(box).lineHeight);
  });

  addEventListener("beforeunload", (event) => {
    if (form() && !leaving && dirty()) event.preventDefault();
  });
})();
