// Keyboard shortcuts, the verb preview and unsent drafts. The forms also work without this script.
// It is inlined in the exported template, where a dollar sign before a brace starts a placeholder.

function enableShortcuts() {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    // A held key must not answer the next item too.
    if (event.repeat && event.key === "Enter") return event.preventDefault();
    const { key, target } = event;
    // No verb starts with a digit, so a digit is still a shortcut in an empty verb field.
    const isShortcutInField = target.matches("[data-preview]") && !target.value && /^\d$/.test(key);
    if (target.matches("input[type=text], textarea") && !isShortcutInField) return;
    if (key === "Enter" && target.matches("a, button, summary")) return;
    const control = [...document.querySelectorAll("[aria-keyshortcuts]")].find(
      (element) => element.getAttribute("aria-keyshortcuts") === key,
    );
    if (!control) return;
    event.preventDefault();
    control.focus();
    control.click();
  });
}

// Keeps the unsent answer in the tab's storage, so that it survives a failed submission.
function enableDraft(form) {
  const STORAGE_KEY = "aspectual-draft";
  const hiddenFields = [...form.querySelectorAll("input[type=hidden]")];
  const formId = hiddenFields.map((field) => field.value).join(" ");
  const fields = [...form.querySelectorAll("input:not([type=hidden])")];

  const draft = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  if (draft?.formId === formId) {
    fields.forEach((field, index) => Object.assign(field, draft.states[index]));
  } else {
    sessionStorage.removeItem(STORAGE_KEY);
  }
  form.addEventListener("input", () => {
    const states = fields.map(({ type, checked, value }) => (type === "radio" ? { checked } : { value }));
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ formId, states }));
  });
}

function enableVerbFields(verbFields) {
  const [firstField, secondField] = verbFields;
  const [verbRadio, noVerbRadio] = document.querySelectorAll("input[type=radio][name=no_verb]");

  function updatePreviews() {
    for (const field of verbFields) {
      const preview = document.getElementById(field.dataset.preview);
      const verbs = field.value.split(/[,;\/]/).map((verb) => verb.trim()).filter(Boolean);
      preview.querySelector("mark").textContent = verbs.join(" / ");
      preview.hidden = !verbs.length || noVerbRadio.checked;
      field.classList.toggle("unused", noVerbRadio.checked);
    }
    const lacksVerb = verbRadio.checked && !/\p{L}/u.test(firstField.value);
    firstField.setCustomValidity(lacksVerb ? "Type a verb, or choose “No verb”." : "");
  }

  for (const field of verbFields) {
    field.addEventListener("input", () => {
      verbRadio.checked = true;
      updatePreviews();
    });
  }
  verbRadio.addEventListener("click", () => {
    updatePreviews();
    firstField.focus();
  });
  // The arrow keys select "No verb" in passing, so it keeps the fields' text but does not send it.
  noVerbRadio.addEventListener("click", updatePreviews);
  noVerbRadio.form.addEventListener("formdata", ({ formData }) => {
    if (noVerbRadio.checked) for (const field of verbFields) formData.set(field.name, "");
  });
  // A phone's keyboard covers the second field, so its Go key moves there and does not submit.
  firstField.addEventListener("keydown", (event) => {
    const isTouchScreen = matchMedia("(pointer: coarse)").matches;
    if (event.key !== "Enter" || event.isComposing || !isTouchScreen) return;
    event.preventDefault();
    secondField.focus();
  });
  updatePreviews();
}

enableShortcuts();
// A reload then fetches the page, and does not offer to post the last form again.
if (document.querySelector("body.study")) history.replaceState(null, "", location.href);
const answerForm = document.querySelector("body.study #answer");
if (answerForm) enableDraft(answerForm);
const verbFields = [...document.querySelectorAll("[data-preview]")];
if (verbFields.length) enableVerbFields(verbFields);
