// A picture opens at its own size in a dialog that scrolls. Escape or a click closes it.
function enlarge(picture) {
  const dialog = Object.assign(document.createElement("dialog"), { className: "enlarged" });
  dialog.append(Object.assign(new Image(), { src: picture.src, alt: picture.alt }));
  dialog.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

// A search result names a page. Go on to the place on it where the words stand closest together.
function goToMatch() {
  const blocks = Map.groupBy(document.querySelectorAll("article .highlighted"), (mark) =>
    mark.closest("p, dt, pre, h1, h2, h3"),
  );
  const words = (block) => new Set(blocks.get(block).map((mark) => mark.textContent.toLowerCase()));
  const [best] = [...blocks.keys()].filter(Boolean).sort((a, b) => words(b).size - words(a).size);
  for (let fold = best; (fold = fold?.parentElement.closest("details")); ) fold.open = true;
  best?.scrollIntoView({ block: "center", behavior: "instant" });
}

// A long name in a table may wrap after its dots and underscores, and never inside a word.
function allowWrapping(name) {
  const parts = name.textContent.split(/(?<=[._/:,])(?=\w)/);
  name.replaceChildren(...parts.flatMap((part) => [part, document.createElement("wbr")]));
}

addEventListener("DOMContentLoaded", () => {
  // The theme loads the search on every page, so Sphinx takes each for the search page.
  if (!document.getElementById("search-results")) SphinxHighlight.highlightSearchWords();
  document.querySelectorAll("article td code .pre").forEach(allowWrapping);
  for (const picture of document.querySelectorAll("article img:not(:has(~ input), a img)")) {
    Object.assign(picture, { tabIndex: 0, title: "Enlarge", onclick: () => enlarge(picture) });
    picture.onkeydown = (event) => event.key === "Enter" && !event.preventDefault() && enlarge(picture);
  }
});

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise; // Equations change the page's height.
  if (!location.hash) setTimeout(goToMatch, 50); // Sphinx marks the words on a timer of its own.
});
