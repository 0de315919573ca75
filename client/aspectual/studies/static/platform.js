// Highlights the cells that the platform has put into the template.
{
  const [id, premise, hypothesis = premise] = [...document.querySelectorAll("#cells span")].map(
    (cell) => cell.textContent,
  );
  const anchor = [...premise.matchAll(anchorPattern)][Object.hasOwn(anchorIndices, id) ? anchorIndices[id] : 0];
  const start = anchor?.index ?? 0;
  const end = start + (anchor?.[0].length ?? 0);
  const textsBySelector = {
    ".before": premise.slice(0, start),
    ".anchor": premise.slice(start, end),
    "#hypothesis mark": hypothesis.slice(end, end + hypothesis.length - premise.length).trim(),
    ".after": premise.slice(end),
  };
  for (const [selector, text] of Object.entries(textsBySelector)) {
    for (const element of document.querySelectorAll(".study " + selector)) element.textContent = text;
  }
}
