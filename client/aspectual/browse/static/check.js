// Two keys answer a row: one for its use, and one for its class.
const form = document.querySelector("#check");
let isSubmitted = false;

document.addEventListener("submit", () => (isSubmitted = true));
addEventListener("pageshow", () => (isSubmitted = false));

document.addEventListener("keydown", (event) => {
  if (isSubmitted || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!control) return;
  event.preventDefault();
  control.click();
  if (control.type === "radio" && form.checkValidity()) form.requestSubmit();
});
