// The server renders all the HTML. This script fetches fragments, and handles keys and clicks.
const select = (selector, root = document) => root.querySelector(selector);
const selectAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const RECOUNT_DELAY_MS = 600;
const details = select("#details");
const eventInput = select("input", details);
let selectedRow = null;
let hasShownDetails = false;
let requestQueue = Promise.resolve();
let recountTimer = 0;

function showStatus(message, isError = false) {
  select("#status").textContent = message;
  select("#status").className = isError ? "error" : "";
}

async function fetchFragment(url, formFields) {
  const options = formFields && { method: "POST", body: new URLSearchParams(formFields) };
  const response = await fetch(url, options).catch(() => {
    throw new Error("aspectual browse has stopped; start it again");
  });
  if (!response.ok) throw new Error(await response.text());
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  return template.content;
}

// Rows

// Requests about rows are serialized, so that fast typing is stored in its own order.
function enqueue(task, errorPrefix = "") {
  requestQueue = requestQueue.then(task).catch((error) => showStatus(errorPrefix + error.message, true));
}

function getRowUrl(row) {
  return `/rows/${row.dataset.row}?${new URLSearchParams({ id: row.dataset.id })}`;
}

function highlightRow(row) {
  selectedRow?.removeAttribute("aria-current");
  selectedRow = row;
  row.setAttribute("aria-current", "true");
  row.scrollIntoView({ block: "nearest" });
  eventInput.value = "";
}

function selectRow(row) {
  if (!row) return;
  highlightRow(row);
  showStatus("");
  enqueue(async () => row === selectedRow && showRow(await fetchFragment(getRowUrl(row))));
}

function showRow(fragment) {
  const updatedRow = select(".row", fragment);
  const copies = selectAll(".row").filter((row) => row.dataset.id === updatedRow.dataset.id);
  for (const row of copies) row.replaceChildren(...updatedRow.cloneNode(true).childNodes);
  if (!copies.includes(selectedRow)) return;
  const labels = select(".text", fragment).dataset;
  for (const part of [".text", ".events"]) select(part, details).replaceWith(select(part, fragment));
  for (const button of selectAll("button[value]", details)) {
    button.setAttribute("aria-pressed", button.value === labels[button.name]);
  }
  hasShownDetails = true;
  select(".anchor", details).scrollIntoView({ block: "nearest" }); // from under a long context
  // The fragment identifier restores the selection after a reload.
  history.replaceState(null, "", `#row-${selectedRow.dataset.row}`);
}

function correctRow(field, value) {
  const row = selectedRow;
  if (!row) return;
  enqueue(async () => {
    const fragment = await fetchFragment(getRowUrl(row), { [field]: value });
    const isDisputed = select(".differ", fragment);
    const label = select(".text", fragment).dataset[field].replaceAll("_", " ");
    showRow(fragment);
    reportChange(isDisputed ? "Saved. Raters differ on this row." : `Saved: ${field} is ${label}.`);
  }, "Not saved: ");
}

function stepHistory(action) {
  const outcome = action === "undo" ? "Undone" : "Redone";
  enqueue(async () => {
    const fragment = await fetchFragment(`/${action}`, {});
    const id = select(".row", fragment).dataset.id;
    const row = [selectedRow, ...selectAll(".row")].find((other) => other?.dataset.id === id);
    const sentence = select(".sentence", fragment).textContent;
    reportChange(row ? `${outcome}.` : `${outcome}, in another view: ${sentence}`);
    if (row) highlightRow(row);
    showRow(fragment);
  }, `Not ${outcome.toLowerCase()}: `);
}

function reportChange(message) {
  showStatus(message);
  enqueue(updateTotal);
  clearTimeout(recountTimer);
  recountTimer = setTimeout(() => selectAll("[data-facet][open]").forEach(updateFacet), RECOUNT_DELAY_MS);
}

async function updateTotal() {
  const { textContent } = await fetchFragment(`/count${location.search}`);
  for (const total of selectAll(".total")) total.textContent = textContent;
}

// Facets are counted only while they are open, which they stay from view to view.

async function updateFacet(facet) {
  const query = new URLSearchParams(location.search);
  if (facet.dataset.expanded) query.set("more", "yes");
  try {
    select("div", facet).replaceChildren(await fetchFragment(`/facets/${facet.dataset.facet}?${query}`));
  } catch (error) {
    showStatus(error.message, true);
  }
}

for (const facet of selectAll("[data-facet]")) {
  const storageKey = `facet ${facet.dataset.field}`;
  facet.open = JSON.parse(sessionStorage.getItem(storageKey)) ?? facet.open;
  if (facet.open) updateFacet(facet);
  facet.addEventListener("click", ({ target }) => {
    if (target.matches("summary")) {
      sessionStorage.setItem(storageKey, !facet.open);
      if (!facet.open) updateFacet(facet);
    } else if (target.matches("button.more")) {
      facet.dataset.expanded = "yes";
      updateFacet(facet);
    }
  });
}

select("#show-facets").addEventListener("click", ({ target }) => {
  target.setAttribute("aria-expanded", document.body.classList.toggle("filtering"));
});

// Clicks and keys

for (const button of selectAll("[data-dialog]")) {
  const dialog = select(`#${button.dataset.dialog}`);
  button.addEventListener("click", () => dialog.showModal());
  select(".close", dialog).addEventListener("click", () => dialog.close());
}

select("#rows")?.addEventListener("click", ({ target }) => selectRow(target.closest(".row")));

details.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.value) correctRow(button.name, button.value);
  else if (button) stepHistory(button.name);
});

details.addEventListener("submit", (event) => {
  event.preventDefault();
  if (eventInput.value.trim()) correctRow("event", eventInput.value);
  eventInput.value = "";
  eventInput.blur();
});

const selectNextRow = () => selectRow(selectedRow?.nextElementSibling);
const selectPreviousRow = () => selectRow(selectedRow?.previousElementSibling);
const REPEATABLE_ACTIONS = {
  j: selectNextRow,
  k: selectPreviousRow,
  arrowdown: selectNextRow,
  arrowup: selectPreviousRow,
};
const SINGLE_ACTIONS = {
  n: () => enqueue(() => select("[rel=next]")?.click()),
  p: () => enqueue(() => select("[rel=prev]")?.click()),
  v: () => eventInput.focus(),
  "/": () => select("[type=search]").select(),
  "?": () => select("#keys").showModal(),
};

function getKeyAction(key) {
  const button = select(`[data-key="${CSS.escape(key)}"]`, details);
  if (!button) return REPEATABLE_ACTIONS[key] ?? SINGLE_ACTIONS[key];
  // Keys that were typed while the page was loading were not meant for its first row.
  const isLoading = selectedRow && !hasShownDetails;
  return () => (isLoading ? showStatus("Not saved: the page is still loading.", true) : button.click());
}

document.addEventListener("keydown", (event) => {
  if (select("dialog[open]") || event.altKey) return;
  if (event.target.matches("input")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  let key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) {
    if (key !== "z") return;
    key = event.shiftKey ? "r" : "u";
  }
  const action = getKeyAction(key);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || key in REPEATABLE_ACTIONS) action();
});

const bookmarkedIndex = CSS.escape(location.hash.replace("#row-", ""));
selectRow(select(`.row[data-row="${bookmarkedIndex}"]`) ?? select(".row"));
