// Brings into sight what does not fit.
(() => {
  document.addEventListener("pointerover", ({ target }) => {
    if (!target.matches("#rows :is(.why, .col-name > a, td:not(.col-name))")) return;
    if (target.scrollWidth > target.clientWidth || target.scrollHeight > target.clientHeight) target.title = target.textContent;
  });

  // On a phone the kinds are a strip that scrolls sideways.
  const current = document.querySelector("#kinds [aria-current]");
  if (current) current.parentElement.scrollLeft = current.offsetLeft - innerWidth / 3;
})();
