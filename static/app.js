// The page's connection: its indicator, its heartbeat, and what happens when a request fails.
(() => {
  const byId = (id) => document.getElementById(id);
  const SILENCE = 50_000; // the server sends a heartbeat at least every 20 s
  const SIGNED_OUT = 4401;
  const REFUSED = 4403;
  const TOO_MANY = 4429;
  let watchdog;

  function indicate(state) {
    byId("online").hidden = state !== "open";
    byId("offline").hidden = state === "open";
    byId("offline").textContent = state === "connecting" ? "Connecting" : "Offline";
    byId("offline").classList.toggle("off", state !== "connecting");
    document.dispatchEvent(new Event("live:connection"));
  }

  function toast(text, offerSignIn) {
    const box = byId("toast");
    box.replaceChildren(text);
    if (offerSignIn) {
      const href = byId("connection").dataset.login;
      box.append(Object.assign(document.createElement("a"), { href, target: "_blank", textContent: "Sign in, in a new tab" }));
    }
    box.append(Object.assign(document.createElement("button"), { className: "plain", textContent: "Close", onclick: () => (box.hidden = true) }));
    box.hidden = false;
  }

  // Closing a dead socket can take minutes, so a fresh element opens a new one instead.
  function reconnect() {
    const markup = byId("socket").outerHTML.replace(/ data-htmx-powered="[^"]*"/, "");
    htmx.swap({ sourceElement: byId("main"), target: "#socket", swap: "outerHTML", text: markup });
  }

  function expectNews() {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => {
      indicate("closed");
      reconnect();
    }, SILENCE);
  }

  indicate("connecting");
  document.addEventListener("htmx:ws:after:connection", () => {
    indicate("open");
    expectNews();
  });
  document.addEventListener("htmx:ws:after:message:incoming", () => {
    expectNews();
    if (byId("awaiting-object") && byId("object-state").dataset.uid) location.reload();
    document.dispatchEvent(new Event("live:update"));
  });
  document.addEventListener("htmx:ws:close", ({ detail }) => {
    if (detail.reason === "removed") return;
    clearTimeout(watchdog);
    indicate("closed");
    if (detail.code === SIGNED_OUT) toast("Your sign-in has ended, so this page no longer updates.", true);
    if (detail.code === TOO_MANY) toast("You have too many pages open, so this one does not update. Close some.");
    if (detail.code === REFUSED) toast("You may no longer see this, so this page no longer updates.");
  });
  addEventListener("offline", () => indicate("closed"));
  addEventListener("online", reconnect);
  addEventListener("focus", () => byId("offline").matches(".off:not([hidden])") && reconnect());
  addEventListener("pageshow", (event) => event.persisted && reconnect());

  document.addEventListener("htmx:config:request", ({ detail: { ctx } }) => {
    const { body, headers, method } = ctx.request;
    if (method === "GET") {
      if (ctx.sourceElement.id === "filter") for (const [name, value] of [...body]) if (!value) body.delete(name);
      return;
    }
    // Signing in again, in another tab, replaces the token that the page's forms hold.
    const token = document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1];
    if (token) {
      headers["X-CSRFToken"] = token;
      body?.delete?.("csrfmiddlewaretoken");
    }
  });
  document.addEventListener("htmx:after:request", ({ detail: { ctx } }) => {
    const { status, headers } = ctx.response;
    if (status < 400) {
      byId("toast").hidden = true;
    } else if (ctx.hx.reswap === "none") {
      toast(ctx.text, status === 401 || ctx.text.includes("sign in"));
    } else if (!headers.has("Content-Security-Policy")) {
      // An ingress's own error page must not replace a draft.
      ctx.swap = "none";
      toast(`The dashboard did not answer (${status}). What you typed is kept: try again.`);
    }
  });
  document.addEventListener("htmx:error", ({ detail }) => {
    if (detail.error instanceof TypeError) toast("The dashboard cannot be reached. What you typed is kept: try again.");
  });
})();
