// A live update never moves what a person is about to click or is typing in. Layout sees to that where it
// can. Where it cannot, as when a row arrives above, the page scrolls by as much as the control moved.
(() => {
  const main = document.getElementById("main");
  const AIMING = 2000; // a pointer that has rested for longer is not about to click
  const TARGETS = "a, button, input, select, textarea, summary, #rows tr, .attention";
  const FIELDS = "input:not([type=checkbox], [type=radio]), select, textarea";
  let pointer, held, resting;
  let slack = 0;

  function anchor() {
    const aimed = pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest(TARGETS);
    // A focused link or tick needs no holding: keys reach it wherever it goes.
    return [aimed, document.activeElement?.closest(FIELDS)].find((each) => {
      if (!each || !main.contains(each)) return false;
      const { top, bottom } = each.getBoundingClientRect();
      return bottom > 0 && top < innerHeight;
    });
  }

  // Only what the cluster causes. What a person asked for may move things.
  const live = ({ ctx }) => ctx.refreshing || ctx.sourceElement?.id === "socket";

  document.addEventListener("htmx:before:swap", ({ detail }) => {
    const element = live(detail) && anchor();
    held = element && { element, top: element.getBoundingClientRect().top };
  });

  document.addEventListener("htmx:after:swap", () => {
    if (!held) return;
    const { element, top } = held;
    held = null;
    // The editor is replaced whole. A row that was replaced has moved in the order, and is not followed.
    const now = element.isConnected ? element : !element.closest("tr, li") && document.getElementById(element.id);
    if (!now?.offsetParent) return;
    const wanted = scrollY + now.getBoundingClientRect().top - top;
    if (Math.abs(wanted - scrollY) < 1) return;
    // Beyond either end of the page, blank room stands in for scrolling.
    if (wanted < 0) main.style.marginTop = `${(slack -= wanted)}px`;
    document.body.style.minHeight = `${wanted + innerHeight}px`;
    scrollTo(scrollX, wanted);
    waitForRest();
  });

  function waitForRest() {
    clearTimeout(resting);
    resting = setTimeout(() => {
      pointer = null;
      if (anchor()) return waitForRest();
      if (slack) scrollBy(0, -slack);
      main.style.marginTop = document.body.style.minHeight = "";
      slack = 0;
    }, AIMING);
  }

  document.addEventListener("keydown", () => (pointer = null));
  document.addEventListener("pointermove", ({ clientX: x, clientY: y }) => {
    pointer = { x, y };
    waitForRest();
  });
})();
