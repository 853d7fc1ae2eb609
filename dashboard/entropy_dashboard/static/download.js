function render({ model, el }) {
  const viewId = String(Math.random()); // a model may have several views, and only the clicked one saves the file
  const button = Object.assign(document.createElement("button"), { className: "el-button" });
  button.onclick = () => model.send({ viewId });
  const updateButton = () => Object.assign(button, { textContent: `↓ ${model.get("name")}`, disabled: model.get("disabled") });
  updateButton();
  model.on("change:name", updateButton);
  model.on("change:disabled", updateButton);
  model.on("msg:custom", (message, buffers) => {
    if (message.viewId !== viewId) return;
    const href = URL.createObjectURL(new Blob(buffers));
    Object.assign(document.createElement("a"), { href, download: model.get("name") }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  });
  el.append(button);
}

export default { render };
