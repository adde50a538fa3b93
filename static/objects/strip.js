// Dragging across the strip picks the time of all the bars on the way. A click on one is its own link.
(() => {
  let from;
  const between = (x) =>
    [...document.querySelectorAll("#strip svg a")].filter((bar) => {
      const { left, right } = bar.getBoundingClientRect();
      return right >= Math.min(from, x) && left <= Math.max(from, x);
    });
  const address = (bar) => new URL(bar.getAttribute("href"), location.href);

  document.addEventListener("pointerdown", (event) => {
    from = event.button === 0 && event.target.closest("#strip svg") ? event.clientX : undefined;
    if (from !== undefined) event.preventDefault();
  });
  document.addEventListener("pointermove", ({ clientX }) => {
    if (from === undefined) return;
    const picked = between(clientX);
    for (const bar of document.querySelectorAll("#strip svg a")) bar.classList.toggle("picked", picked.includes(bar));
  });
  document.addEventListener("pointerup", ({ clientX }) => {
    const picked = from !== undefined && Math.abs(clientX - from) > 5 ? between(clientX) : [];
    from = undefined;
    if (!picked.length) return;
    const url = address(picked[0]);
    url.searchParams.set("until", address(picked.at(-1)).searchParams.get("until"));
    location.assign(url);
  });
})();
