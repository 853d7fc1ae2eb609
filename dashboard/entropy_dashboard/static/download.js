function render({ model, el }) {
  const viewId = String(Math.random()); // a model may have several views, and only the clicked one saves the file
  const button = Object.assign(document.createElement("button"), { className: "el-button" });
  button.textContent = `↓ ${model.get("name")}`;
  button.onclick = () => model.send({ viewId });
  const updateDisabled = () => (button.disabled = model.get("disabled"));
  updateDisabled();
  model.on("change:disabled", updateDisabled);
  model.on("msg:custom", (message, buffers) => {
    if (message.viewId !== viewId) return;
    const href = URL.createObjectURL(new Blob(buffers));
    Object.assign(document.createElement("a"), { href, download: model.get("name") }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  });
  el.append(button);
}

export default { render };
