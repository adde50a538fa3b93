// Health beyond the page's body: the tab's title and icon, a glow on changed rows, and screen readers.
(() => {
  const byId = (id) => document.getElementById(id);
  const MARKS = { Failed: "◆", Progressing: "◐", Terminating: "▼", Unknown: "○", Suspended: "⏸", Ready: "●" };
  const icon = document.querySelector("link[rel=icon]");
  const [title, brand] = [document.title, icon.href];
  const calm = matchMedia("(prefers-reduced-motion: reduce)");
  let state;
  let rows = readRows();
  let list = byId("rows");

  // An object's own health or, for many, the worst among them.
  function pageState() {
    if (byId("object-state")) return byId("object-state").dataset.health;
    const present = document.querySelectorAll(":is(#counts, #totals) > :not(.none) .health");
    const states = [...present].map((badge) => badge.textContent);
    return states.find((each) => each !== "Unknown") ?? states[0];
  }

  // Ticking times and tooltips are no change.
  function readRows() {
    const read = (row) => ({ state: row.querySelector(".health").textContent, content: row.innerHTML.replace(/<time.*?<\/time>| title="[^"]*"/g, "") });
    return new Map([...document.querySelectorAll("#rows tr")].map((row) => [row.id, read(row)]));
  }

  function showState() {
    state = pageState();
    // A tab in the background must not go on saying Ready when it no longer knows.
    const doubt = byId("offline").matches(".off:not([hidden])") ? "Offline" : byId("freshness").matches(".stale") && "Stale";
    const instead = doubt || document.querySelector("#object-state .gone")?.textContent;
    const shown = instead ? "Unknown" : state;
    document.title = shown ? `${MARKS[shown]} ${instead || state} · ${title}` : title;
    const href = shown ? brand.replace("brand", shown.toLowerCase()) : brand;
    if (icon.href !== href) icon.href = href;
  }

  function update() {
    const [stateBefore, rowsBefore, sameList] = [state, rows, list === byId("rows")];
    [rows, list] = [readRows(), byId("rows")];
    showState();
    const news = [];
    if (byId("object-state") && state !== stateBefore) {
      news.push(state ? `${state}. ${document.querySelector("#object-state .reason").textContent}` : "Deleted.");
    } else if (byId("totals") && state !== stateBefore) {
      news.push(`The worst health is now ${state ?? "none"}.`);
    }
    for (const [id, row] of sameList ? rows : []) {
      const before = rowsBefore.get(id);
      if (before && before.state !== row.state) news.push(`${byId(id).querySelector(".col-name > a").textContent} is ${row.state}.`);
      if (before?.content !== row.content && !calm.matches) {
        byId(id).animate({ backgroundColor: ["var(--glow)", "transparent"] }, { duration: 1400, easing: "ease-out" });
      }
    }
    if (news.length) byId("announcer").textContent = news.length > 3 ? `${news.length} objects changed health.` : news.join(" ");
  }

  showState();
  document.addEventListener("live:update", update);
  document.addEventListener("live:connection", showState);
})();
