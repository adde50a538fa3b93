// Manifests that were pasted and not yet applied are a draft too.
addEventListener("beforeunload", (event) => {
  const { form, value, defaultValue } = document.getElementById("import-text");
  const applied = "applied" in form.dataset && value === defaultValue;
  if (value.trim() && !applied) event.preventDefault();
});
