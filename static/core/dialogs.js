// What opens over a page: the jump box, the list of keys, and an outage's explanation.
(() => {
  const byId = (id) => document.getElementById(id);
  const jump = byId("jump");
  const box = jump.querySelector("input");

  function openJump() {
    jump.showModal();
    box.select();
    box.dispatchEvent(new Event("opened"));
  }

  function move(step) {
    const stops = [box, ...jump.querySelectorAll("a")];
    stops[stops.indexOf(document.activeElement) + step]?.focus();
  }

  // Enter may come before the results of the last keystroke, so the server picks the first.
  const follow = () => location.assign(`${box.getAttribute("hx-get")}?${new URLSearchParams({ q: box.value, go: 1 })}`);

  const foldOutage = () => document.querySelector("#stale [open]")?.removeAttribute("open");

  function handle(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey) return key === "k" && (openJump(), true);
    if (jump.open) {
      if (key === "ArrowDown" || key === "ArrowUp") return move(key === "ArrowDown" ? 1 : -1), true;
      // A closed box would keep the focus, and swallow keys, until the next paint.
      if (key === "Escape") return box.blur(), jump.close(), true;
      return key === "Enter" && target === box && (follow(), true);
    }
    if (key === "Escape") foldOutage();
    if (event.altKey || event.defaultPrevented || target.matches("input:not([type=checkbox]), textarea, select")) return false;
    if (key === "?") return byId("keys").showModal(), true;
    return key === "/" && (openJump(), true); // on a page without a filter
  }

  document.addEventListener("keydown", (event) => event.isComposing || (handle(event) && event.preventDefault()));
  document.addEventListener("pointerdown", ({ target }) => target.closest("#stale") || foldOutage());
  // Results must not outlast the right to see them. The page hears from the server at least every 20 s.
  let asked = 0;
  box.addEventListener("htmx:before:request", () => (asked = Date.now()));
  jump.addEventListener("close", () => jump.open || byId("jump-results").replaceChildren());
  document.addEventListener("live:update", () => {
    if (!jump.open || Date.now() - asked < 15_000) return;
    box.focus();
    box.dispatchEvent(new Event("opened"));
  });
  byId("open-jump").addEventListener("click", (event) => {
    event.preventDefault();
    openJump();
  });
})();
