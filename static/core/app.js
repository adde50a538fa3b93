// The page's connection: its indicator, its heartbeat, and what happens when a request fails.
(() => {
  const byId = (id) => document.getElementById(id);
  const SILENCE = 50_000; // the server sends a heartbeat at least every 20 s
  const SIGNED_OUT = 4401;
  const REFUSED = 4403;
  const TOO_MANY = 4429;
  const READING = 5000; // how long a toast stays at least, unless the connection is made anew
  let watchdog;
  let heard = false; // whether the present socket has brought a message
  let toastEnds = () => false;

  function indicate(state) {
    byId("online").hidden = state !== "open";
    byId("offline").hidden = state === "open";
    byId("offline").textContent = state === "connecting" ? "Connecting" : "Offline";
    byId("offline").classList.toggle("off", state !== "connecting");
    document.dispatchEvent(new Event("live:connection"));
  }

  // `ends` is asked at each message from the server whether the toast's cause is over.
  const onNewSocket = () => !heard;
  const onSignOfLife = (since = Date.now()) => () => !heard || Date.now() - since > READING;

  function toast(text, { offerSignIn = false, ends = () => false }) {
    const box = byId("toast");
    toastEnds = ends;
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
  document.addEventListener("htmx:ws:before:connection", ({ detail: { connection } }) => {
    // Without this, a refusal would look like an outage.
    if (!connection.attempt) connection.url += `${connection.url.includes("?") ? "&" : "?"}close_code`;
  });
  document.addEventListener("htmx:ws:after:connection", () => {
    heard = false;
    if (!byId("revoked")) indicate("open"); // a cleared page is likely to be refused again
    expectNews();
  });
  document.addEventListener("htmx:ws:after:message:incoming", () => {
    expectNews();
    if (toastEnds()) byId("toast").hidden = true;
    if (byId("online").hidden && !heard) indicate("open");
    heard = true;
    if (byId("awaiting-object") && byId("object-state").dataset.uid) location.reload();
    document.dispatchEvent(new Event("live:update"));
  });
  document.addEventListener("htmx:ws:close", ({ detail }) => {
    if (detail.reason === "removed") return;
    clearTimeout(watchdog);
    indicate("closed");
    if (detail.code === SIGNED_OUT && heard) {
      // A new password or sign-in in another tab ends the session of this socket, and leaves a new one.
      reconnect();
    } else if (detail.code === SIGNED_OUT || detail.code === REFUSED) {
      byId("toast").hidden = true;
      document.dispatchEvent(new CustomEvent("live:revoked", { detail: { signedOut: detail.code === SIGNED_OUT } }));
      if (detail.code === REFUSED) expectNews(); // which asks again, since the right may come back
    } else if (detail.code === TOO_MANY) {
      toast("You have too many pages open, so this one does not update. Close some.", { ends: onNewSocket });
    }
  });
  document.addEventListener("live:reconnect", reconnect);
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
    const cookie = document.getElementById("connection")?.dataset.csrf || "csrftoken";
    const token = document.cookie.match(`(?:^|; )${cookie}=(\\w+)`)?.[1];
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
      toast(ctx.text, { offerSignIn: headers.has("X-Offer-Sign-In"), ends: status === 401 || status === 503 ? onNewSocket : undefined });
    } else if (!headers.has("Content-Security-Policy")) {
      // An ingress's own error page must not replace a draft.
      ctx.swap = "none";
      toast(`The dashboard did not answer (${status}). What you typed is kept: try again.`, { ends: onSignOfLife() });
    }
  });
  document.addEventListener("htmx:error", ({ detail }) => {
    if (!(detail.error instanceof TypeError)) return;
    toast("The dashboard cannot be reached. What you typed is kept: try again.", { ends: onSignOfLife() });
  });
})();
