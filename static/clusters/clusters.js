// The switcher keeps the page's filters, which change without a reload, and closes like a menu.
(() => {
  const switcher = document.getElementById("clusters");

  switcher.addEventListener("toggle", () => {
    for (const link of switcher.querySelectorAll("[data-same]")) {
      const query = new URLSearchParams(location.search);
      const spans = new URLSearchParams(link.search).get("clusters");
      for (const name of switcher.dataset.local.split(" ")) query.delete(name);
      if (spans) query.set("clusters", spans);
      link.search = query;
    }
  });
  document.addEventListener("pointerdown", ({ target }) => switcher.contains(target) || (switcher.open = false));
  document.addEventListener("keydown", ({ key }) => key === "Escape" && (switcher.open = false));
  addEventListener("pagehide", () => (switcher.open = false));
})();
