// Manifests that were pasted and not yet applied are a draft too.
addEventListener("beforeunload", (event) => {
  const { form, value, defaultValue } = document.getElementById("import-text");
  const applied = "applied" in form.dataset && value === defaultValue;
  if (value.trim() && !applied) event.preventDefault();
});

// The answer replaces the form, so what was typed meanwhile would be lost.
for (const [name, locked] of [["htmx:before:request", true], ["htmx:finally:request", false]]) {
  document.addEventListener(name, ({ detail: { ctx } }) => {
    if (ctx.request.form?.id !== "import") return;
    for (const control of document.querySelectorAll("#import :is(textarea, [name=namespace])")) control.readOnly = locked;
  });
}
