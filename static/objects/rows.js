// The keys of every list, the admin's too: j and k move, and / filters.
(() => {
  const LINKS = "#rows .col-name > a, .attention a.subject, #changes a.open, #lines .line > a:first-child, #result_list tbody th > a:first-child";
  const FILTER = "form[role=search]";
  let focusedRow; // a row that moves is a new element, so its id brings the focus back

  function move(step) {
    const links = [...document.querySelectorAll(LINKS)];
    const at = links.findIndex((link) => link.closest("tr, li").contains(document.activeElement));
    const top = document.querySelector(".top")?.getBoundingClientRect().bottom ?? 0;
    const inSight = (link) => link.getBoundingClientRect().top >= top;
    const next = at < 0 ? links.find(inSight) ?? links.at(-1) : links[Math.min(at + step, links.length - 1)];
    next?.focus();
    return next;
  }

  function handle({ key, target, ctrlKey, metaKey, altKey }) {
    if (ctrlKey || metaKey || altKey || document.querySelector("dialog[open]")) return false;
    if (key === "Escape" && target.matches(`${FILTER} input`)) return target.blur(), true;
    if (target.matches("input:not([type=checkbox]), textarea, select")) return false;
    const filter = document.querySelector(FILTER)?.elements.q;
    if (key === "/" && filter) return filter.select(), true;
    return (key === "j" || key === "k") && move(key === "j" ? 1 : -1);
  }

  document.addEventListener("keydown", (event) => event.isComposing || (handle(event) && event.preventDefault()));
  document.addEventListener("focusin", ({ target }) => (focusedRow = target.closest?.("#rows tr, #changes > li")?.id));
  document.addEventListener("pointerdown", () => (focusedRow = undefined));
  document.addEventListener("live:update", () => {
    if (focusedRow && document.activeElement === document.body) {
      document.getElementById(focusedRow)?.querySelector(".col-name > a, a.open").focus({ preventScroll: true });
    }
  });
})();
