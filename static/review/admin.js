// Ctrl-S saves an admin form and stays on it, as it does in the editor.
document.addEventListener("keydown", (event) => {
  const save = document.querySelector(".submit-row [name=_continue]") ?? document.querySelector(".submit-row [type=submit]");
  if (!save || event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (!event.repeat) save.click();
});
