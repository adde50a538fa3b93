// Relative times tick, and show the exact local time on hover.
(() => {
  const UNITS = [[31536000, "y"], [86400, "d"], [3600, "h"], [60, "min"]];
  const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

  function span(seconds) {
    const [size, unit] = UNITS.find(([size]) => seconds >= size) ?? [1, "s"];
    return `${Math.floor(seconds / size)} ${unit}`;
  }

  function tick() {
    for (const time of document.querySelectorAll("time[data-style]")) {
      const moment = new Date(time.dateTime);
      const seconds = (Date.now() - moment) / 1000;
      const suffix = time.dataset.style === "ago" ? " ago" : "";
      const words = time.dataset.style === "clock" ? moment.toLocaleTimeString()
        : seconds < -5 ? `in ${span(-seconds)}` : span(Math.max(seconds, 0)) + suffix;
      if (time.textContent !== words) time.textContent = words;
      if (time.title === time.dateTime) time.title = exact.format(moment);
    }
  }

  tick();
  setInterval(() => document.hidden || tick(), 1000);
  document.addEventListener("live:update", tick);
})();
