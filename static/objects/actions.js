// One press of Pause puts Resume in its place, so the rest of a double click must not reach that.
(() => {
  const DOUBLE_CLICK = 500;
  const heading = document.getElementById("actions").parentElement;

  heading.addEventListener("click", (event) => {
    if (!event.target.matches("#actions button")) return;
    if (event.detail > 1 || heading.matches(".acting")) return event.preventDefault();
    heading.classList.add("acting");
    setTimeout(() => heading.classList.remove("acting"), DOUBLE_CLICK);
  });
})();
