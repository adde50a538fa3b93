// Ticked rows. A row that moves is a new element and one that changes is morphed, so ticks are kept by uid.
(() => {
  const byId = (id) => document.getElementById(id);
  const boxes = () => [...document.querySelectorAll("#rows [name=uid]")];
  const ticked = new Set();

  function show() {
    const all = boxes();
    for (const box of all) box.checked = ticked.has(box.value);
    const count = all.filter((box) => box.checked).length;
    const words = count ? `${count} selected` : "";
    if (byId("selected").textContent !== words) byId("selected").textContent = words;
    byId("selection").hidden = !count;
    Object.assign(byId("select-all"), { hidden: false, checked: count > 0 && count === all.length, indeterminate: count > 0 && count < all.length });
  }

  function adopt() {
    for (const box of boxes()) if (box.checked) ticked.add(box.value);
    show();
  }

  document.addEventListener("change", ({ target }) => {
    const changed = target.id === "select-all" ? boxes() : target.matches("#rows [name=uid]") ? [target] : [];
    for (const box of changed) ticked[target.checked ? "add" : "delete"](box.value);
    show();
  });
  // Observers run before the next paint, so a tick never flickers.
  new MutationObserver(show).observe(byId("main"), { childList: true, subtree: true });
  document.addEventListener("live:update", show);
  addEventListener("pageshow", adopt);
  adopt();
})();
