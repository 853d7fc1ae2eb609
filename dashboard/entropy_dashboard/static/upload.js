const CHUNK_BYTES = 4 * 2 ** 20;

function render({ model, el }) {
  const input = Object.assign(document.createElement("input"), { type: "file", hidden: true });
  input.multiple = model.get("multiple");
  const button = Object.assign(document.createElement("button"), { className: "el-button el-upload" });
  let isUploading = false;
  let isCancelled = false;
  let resolveReply = () => {};
  model.on("msg:custom", ({ accepted }) => resolveReply(accepted));

  function showProgress(percent) {
    button.textContent = isUploading ? `${percent}% ✕` : "Upload";
    button.title = isUploading ? "Cancel the upload" : "Upload a file of up to 1 GiB, or drop one here";
    button.style.setProperty("--progress", `${percent}%`);
  }

  const sendRequest = (message, buffers = []) =>
    new Promise((resolve) => {
      resolveReply = resolve;
      model.send(message, undefined, buffers);
    });

  // Returns whether the kernel accepted the whole file.
  async function sendFile(file, index, isLast) {
    if (!(await sendRequest({ kind: "begin", name: file.name, size: file.size, index, isLast }))) return false;
    let offset = 0;
    do {
      if (isCancelled) return sendRequest({ kind: "cancel" }).then(() => false);
      showProgress(Math.floor((100 * offset) / (file.size || 1)));
      const chunk = await file.slice(offset, offset + CHUNK_BYTES).arrayBuffer();
      if (!(await sendRequest({ kind: "chunk", offset }, [chunk]))) return false;
      offset += CHUNK_BYTES;
    } while (offset < file.size);
    return true;
  }

  async function sendFiles(files) {
    for (const [index, file] of files.entries()) {
      if (!(await sendFile(file, index, index === files.length - 1))) return;
    }
  }

  async function uploadFiles(fileList) {
    if (!fileList.length || isUploading) return;
    [isUploading, isCancelled] = [true, false];
    await sendFiles([...fileList].slice(0, input.multiple ? undefined : 1)).catch(() => sendRequest({ kind: "unreadable" }));
    isUploading = false;
    input.value = ""; // so that the same file can be chosen again
    showProgress(0);
  }

  button.onclick = () => (isUploading ? (isCancelled = true) : input.click());
  input.onchange = () => uploadFiles(input.files);
  button.ondragover = (event) => event.preventDefault();
  button.ondrop = (event) => {
    event.preventDefault();
    uploadFiles(event.dataTransfer.files);
  };
  showProgress(0);
  el.append(input, button);
}

export default { render };
