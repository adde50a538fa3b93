// The keyboard and the jump box. editor.js owns Ctrl-S.
(() => {
  const byId = (id) => document.getElementById(id);
  const jump = byId("jump");
  const box = jump.querySelector("input");
  let focusedRow; // a row that moves is a new element, so its id brings the focus back

  function move(links, step) {
    const at = links.findIndex((link) => link.closest("tr, li").contains(document.activeElement));
    const top = document.querySelector(".top").getBoundingClientRect().bottom;
    const inSight = (link) => jump.open || link.getBoundingClientRect().top >= top;
    const next = at < 0 ? links.find(inSight) ?? links.at(-1) : links[Math.min(at + step, links.length - 1)];
    next?.focus();
    return next;
  }

  function openJump() {
    jump.showModal();
    box.select();
    box.dispatchEvent(new Event("opened"));
  }

  // Enter may come before the results of the last keystroke, so the server picks the first.
  const follow = () => location.assign(`${box.getAttribute("hx-get")}?${new URLSearchParams({ q: box.value, go: 1 })}`);

  // Its explanation lies over the page's buttons.
  const foldOutage = () => document.querySelector("#stale [open]")?.removeAttribute("open");

  function handle(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey) return key === "k" && (openJump(), true);
    if (jump.open) {
      const links = [...jump.querySelectorAll("a")];
      if (key === "ArrowDown") return move(links, 1), true;
      if (key === "ArrowUp") return move(links, -1) || box.focus(), true;
      // A closed box would keep the focus, and swallow keys, until the next paint.
      if (key === "Escape") return box.blur(), jump.close(), true;
      return key === "Enter" && target === box && (follow(), true);
    }
    if (key === "Escape") foldOutage();
    if (target.matches("#filter input") && key === "Escape") return target.blur(), true;
    if (event.altKey || target.matches("input:not([type=checkbox]), textarea, select")) return false;
    if (key === "?") return byId("keys").showModal(), true;
    if (key === "/") return byId("filter") ? byId("filter").elements.q.select() : openJump(), true;
    if (key !== "j" && key !== "k") return false;
    return move([...document.querySelectorAll("#rows .col-name > a:first-of-type, .attention a:first-of-type")], key === "j" ? 1 : -1);
  }

  document.addEventListener("keydown", (event) => event.isComposing || (handle(event) && event.preventDefault()));
  document.addEventListener("focusin", ({ target }) => (focusedRow = target.closest?.("#rows tr")?.id));
  document.addEventListener("pointerdown", ({ target }) => {
    focusedRow = undefined;
    if (!target.closest("#stale")) foldOutage();
  });
  document.addEventListener("live:update", () => {
    if (focusedRow && document.activeElement === document.body) {
      byId(focusedRow)?.querySelector(".col-name > a").focus({ preventScroll: true });
    }
  });

  byId("open-jump").addEventListener("click", (event) => {
    event.preventDefault();
    openJump();
  });
})();
