// Groups of kinds stay as the person folded them, apart from that of the page at hand.
(() => {
  const kinds = document.getElementById("kinds");
  const current = kinds.querySelector("[aria-current]");

  // A browser may refuse its storage, and the groups then start as the server sent them.
  function folding(change) {
    try {
      const chosen = { ...JSON.parse(localStorage.getItem("kind-groups")), ...change };
      if (change) localStorage.setItem("kind-groups", JSON.stringify(chosen));
      return chosen;
    } catch {
      return {};
    }
  }

  const chosen = folding();
  for (const group of kinds.children) group.open = group.contains(current) || (chosen[group.id] ?? group.open);
  if (current && current.offsetTop + current.offsetHeight > kinds.clientHeight) kinds.scrollTop = current.offsetTop - kinds.clientHeight / 2;

  kinds.addEventListener("click", ({ target }) => {
    const group = target.closest("summary")?.parentElement;
    if (group) folding({ [group.id]: !group.open });
  });
  // Back must not return to a page with its menu open.
  document.getElementById("menu").addEventListener("click", ({ target }) => target.closest("a")?.closest(":popover-open")?.hidePopover());
})();
