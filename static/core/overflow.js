// Scrolls into view what does not fit.
(() => {
  document.addEventListener("pointerover", ({ target }) => {
    // Where a row's reason has no line of its own, its health tells it.
    if (target.matches("#rows .health:not(.absent)")) target.title = target.closest("tr").querySelector(".why").textContent;
    if (!target.matches("#rows :is(.why, .col-name > a, td:not(.col-name)), #result_list tbody :is(td, th, a)")) return;
    const box = target.closest("#result_list :is(td, th)") ?? target;
    if (box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight) box.title = box.textContent;
  });
})();
