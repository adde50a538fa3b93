// A page whose person may no longer see it is cleared, all but a draft, and fills again when they may.
(() => {
  const byId = (id) => document.getElementById(id);
  const make = (tag, properties, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };
  const DRAFT = "#editor, #import > .card";
  // These hold no data, and other scripts count on finding them.
  const FIXTURES = "#socket, #selection, #select-all, #import-text";
  let undo = null; // null while the page is whole
  let draft = null;

  // Whatever holds a draft objects to the page being left.
  const hasDraft = () => !dispatchEvent(new Event("beforeunload", { cancelable: true }));

  function takeOut(node) {
    const place = document.createComment("");
    node.replaceWith(place);
    undo.push(() => place.replaceWith(node));
  }

  // The draft is never moved, so it keeps the focus and its undo history.
  function clear(parent) {
    for (const node of [...parent.childNodes]) {
      if (node === draft) continue;
      if (node.contains(draft)) {
        clear(node);
      } else if (node.matches?.(FIXTURES) || node.querySelector?.(FIXTURES)) {
        node.hidden = true;
        if (!node.matches(FIXTURES)) clear(node);
      } else {
        takeOut(node);
      }
    }
  }

  function notice(signedOut) {
    const next = new URLSearchParams({ next: location.pathname + location.search });
    const action = signedOut
      ? make("a", { className: "button primary", href: `${byId("connection").dataset.login}?${next}`, target: draft ? "_blank" : "" }, draft ? "Sign in, in a new tab" : "Sign in")
      : make("button", { onclick: () => document.dispatchEvent(new Event("live:reconnect")) }, "Try again");
    const advice = signedOut ? "Sign in to see this page again." : "A right was taken away, or the kind is gone. My access shows what you may see.";
    return make(
      "div",
      { id: "revoked", className: "card stack", role: "alert" },
      make("h1", {}, signedOut ? "Your sign-in has ended" : "You may no longer see this"),
      make("p", {}, advice, draft ? " Your draft is kept below." : ""),
      make("div", { className: "buttons" }, action),
    );
  }

  document.addEventListener("live:revoked", ({ detail: { signedOut } }) => {
    if (!undo) {
      undo = [];
      draft = hasDraft() ? document.querySelector(DRAFT) : null;
      // No update would replace these, and whoever signs in next may be someone else.
      for (const id of ["import-outcome", "jump-results", "announcer", "kinds", "stale"]) byId(id)?.replaceChildren();
      clear(byId("main"));
    }
    const fresh = notice(signedOut);
    // Each return to the tab asks again, and a click that is under way must find its link still there.
    if (byId("revoked")?.textContent === fresh.textContent) return;
    byId("revoked")?.remove();
    byId("main").prepend(fresh);
  });

  // The first message of a socket is a snapshot, which brings the parts that are put back up to date.
  document.addEventListener("htmx:ws:before:message:incoming", (event) => {
    if (!undo) return;
    if (!draft) {
      event.preventDefault();
      // A reload would send a form's result page once more.
      location.replace(location.pathname + location.search);
      return;
    }
    byId("revoked").remove();
    for (const step of undo) step();
    undo = null;
  });
})();
