// Follows a log over a socket of its own, and keeps the page to a bounded number of lines.
(() => {
  const [form, button, log, status] = ["log-choice", "follow", "log", "log-status"].map((id) => document.getElementById(id));
  const SILENCE = 20_000; // the server sends a heartbeat every few seconds
  const BROKEN = "The connection to the dashboard ended.";
  let socket, watchdog;

  form.addEventListener("change", ({ target }) => target.matches("select") && form.requestSubmit());
  // Back would bring the choice that led away, above the log of the one before.
  addEventListener("pageshow", () => form.reset());
  if (!button) return;

  function trim() {
    let characters = log.textContent.length;
    for (let lines = log.childElementCount; lines > log.dataset.lines || characters > log.dataset.characters; lines--) {
      characters -= log.firstElementChild.textContent.length;
      log.firstElementChild.remove();
    }
  }

  function stop(why = "") {
    if (!socket) return;
    clearTimeout(watchdog);
    socket.onmessage = socket.onclose = null;
    socket.close();
    socket = null;
    button.ariaPressed = "false";
    status.textContent = `No longer following. ${why}`;
  }

  function start() {
    let first = true; // a stream begins with the lines that the page has already
    socket = new WebSocket(location.origin.replace("http", "ws") + button.dataset.url);
    socket.onclose = () => stop(BROKEN);
    socket.onmessage = ({ data }) => {
      const { lines, end, revoked } = JSON.parse(data);
      clearTimeout(watchdog);
      watchdog = setTimeout(stop, SILENCE, BROKEN);
      if (revoked || (lines && first)) log.replaceChildren();
      if (end) stop(end);
      if (!lines) return;
      first = false;
      log.insertAdjacentHTML("beforeend", lines);
      trim();
    };
    button.ariaPressed = "true";
    status.textContent = form.q.defaultValue ? "Following the lines that match." : "Following.";
    log.parentElement.scrollTop = 0;
  }

  button.hidden = false;
  button.addEventListener("click", ({ detail }) => detail > 1 || (socket ? stop() : start()));
  document.addEventListener("live:revoked", () => stop());
  addEventListener("pagehide", () => stop());
})();
