const PIECE_BYTES = 4 * 2 ** 20;

function render({ model, el }) {
  const input = Object.assign(document.createElement("input"), { type: "file", hidden: true });
  const button = Object.assign(document.createElement("button"), {
    className: "jupyter-widgets jupyter-button widget-button",
    textContent: "Your picture…",
    onclick: () => input.click(),
  });
  input.onchange = async () => {
    const [file] = input.files;
    button.disabled = true;
    try {
      for (let start = 0, last = !file; !last; start += PIECE_BYTES) {
        last = start + PIECE_BYTES >= file.size;
        const piece = await file.slice(start, start + PIECE_BYTES).arrayBuffer();
        model.send({ name: file.name, start, last }, undefined, [piece]);
      }
    } finally {
      button.disabled = false;
      input.value = ""; // So that the same file can be chosen again.
    }
  };
  el.append(button, input);
}

export default { render };
