// Brings into sight what does not fit.
(() => {
  document.addEventListener("pointerover", ({ target }) => {
    const cutOff = target.matches("#rows :is(.why, .col-name > a, td:not(.col-name))") && target.scrollWidth > target.clientWidth;
    if (cutOff) target.title = target.textContent;
  });

  // On a phone the kinds are a strip that scrolls sideways.
  const current = document.querySelector("#kinds [aria-current]");
  if (current) current.parentElement.scrollLeft = current.offsetLeft - innerWidth / 3;
})();
