// Typing replaces the number of replicas, and the button of a preview goes with the number that it was for.
(() => {
  const replicas = document.getElementById("replicas");
  replicas.select();
  replicas.addEventListener("input", () => document.querySelector("#preview button.primary")?.toggleAttribute("disabled", true));
})();
