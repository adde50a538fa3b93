// Commands that copy on a click.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  // The clipboard is open only to https and localhost. Elsewhere the command is left selected.
  const copied = await navigator.clipboard?.writeText(command.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Ctrl-C";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});
