// A live update never moves what a person is about to click or is typing in. Layout sees to that where it
// can. Where it cannot, as when a row arrives above, the page scrolls by as much as the control moved.
(() => {
  const main = document.getElementById("main");
  const shell = main.closest(".shell");
  const AIMING = 2000; // a pointer that has rested for longer is not about to click
  const TARGETS = "a, button, input, select, textarea, summary, #rows tr, .attention";
  const FIELDS = "input:not([type=checkbox], [type=radio]), select, textarea, #editor-code";
  const far = () => innerHeight / 2;
  let pointer, held, resting;
  let slack = 0;
  // A page that was at its top returns there, or new rows would go on arriving out of view.
  let fromTop = false;
  let flooded = false;

  function anchor() {
    const aimed = pointer && !flooded && document.elementFromPoint(pointer.x, pointer.y)?.closest(TARGETS);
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
    held = element && { element, top: element.getBoundingClientRect().top, scrolled: scrollY > 0 };
  });

  document.addEventListener("htmx:after:swap", () => {
    // Once the page is off its top, the browser itself follows what was visible.
    if (fromTop && scrollY > far()) return giveUp();
    if (!held) return;
    const { element, top, scrolled } = held;
    held = null;
    // The editor is replaced whole. A row that was replaced has moved in the order, and is not followed.
    const now = element.isConnected ? element : !element.closest("tr, li") && document.getElementById(element.id);
    if (!now?.offsetParent) return;
    const wanted = scrollY + now.getBoundingClientRect().top - top;
    if (Math.abs(wanted - scrollY) < 1) return;
    const typing = now.matches(FIELDS);
    if (!scrolled) fromTop = !typing;
    if (!typing && Math.max(fromTop ? wanted : 0, slack - wanted) > far()) return giveUp();
    // Beyond either end of the page, blank room stands in for scrolling.
    if (wanted < 0) main.style.marginTop = `${(slack -= wanted)}px`;
    shell.style.minHeight = `${Math.max(wanted, 0) + innerHeight}px`;
    scrollTo(scrollX, wanted);
    waitForRest();
  });

  // Nobody aims at a row in a stream, and following one would carry the page away.
  function giveUp() {
    [held, flooded] = [null, true];
    release();
  }

  function release() {
    if (fromTop || slack) scrollTo(scrollX, fromTop ? 0 : scrollY - slack);
    main.style.marginTop = shell.style.minHeight = "";
    [slack, fromTop] = [0, false];
  }

  function waitForRest() {
    clearTimeout(resting);
    resting = setTimeout(() => {
      [pointer, flooded] = [null, false];
      anchor() ? waitForRest() : release();
    }, AIMING);
  }

  document.addEventListener("keydown", () => (pointer = null));
  for (const type of ["keydown", "pointerdown", "wheel"]) document.addEventListener(type, () => (fromTop = false));
  document.addEventListener("pointermove", ({ clientX: x, clientY: y }) => {
    pointer = { x, y };
    waitForRest();
  });
})();
