const POLL_INTERVAL_MS = 1000;
const PING_AFTER_MS = 5000;
const SILENCE_TIMEOUT_MS = 30000;
const ACCORDION_HEADER = ".el-accordion .jupyter-widget-Collapse-header";

// Voilà never sets this cookie, so its kernel shutdown request on closing the tab would be rejected.
function setXsrfCookie() {
  if (/\b_xsrf=/.test(document.cookie)) return;
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const token = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  document.cookie = `_xsrf=${token}; path=/; SameSite=Strict`;
}

// Returns a function that describes why the kernel is unreachable, or returns "" if it is reachable.
function watchKernel(model) {
  const kernel = model.widget_manager.kernel;
  let hasExited = false;
  let lastReplyTime = Date.now();
  let pingTime = 0;
  kernel?.statusChanged.connect((_, status) => (hasExited ||= /dead|restarting/.test(status)));
  kernel?.iopubMessage.connect(() => ([lastReplyTime, pingTime] = [Date.now(), 0]));
  return (isRunning) => {
    if (!kernel) return "";
    if (hasExited) return "The computation's process has exited, and its runs are lost. Reload the page.";
    if (kernel.connectionStatus !== "connected") {
      return "The connection to the server is lost. Check that the server is running, then reload the page.";
    }
    // A stalled tunnel closes no socket. The kernel answers any message with its status.
    if (isRunning && !pingTime && Date.now() - lastReplyTime > PING_AFTER_MS) {
      pingTime = Date.now();
      model.send({ kind: "ping" });
    }
    return pingTime && Date.now() - pingTime > SILENCE_TIMEOUT_MS ? "The server is not responding." : "";
  };
}

// The accordion of ipywidgets responds only to the mouse.
function makeAccordionsFocusable(panel) {
  for (const header of panel.querySelectorAll(`${ACCORDION_HEADER}:not([tabindex])`)) {
    Object.assign(header, { tabIndex: 0, role: "button" });
    header.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      event.stopPropagation();
      header.click();
    });
  }
}

function render({ model, el }) {
  setXsrfCookie();
  const getPanel = () => el.closest(".el-panel");
  const describeFailure = watchKernel(model);
  const notice = Object.assign(document.createElement("div"), { className: "el-disconnected", role: "alert" });
  const timer = setInterval(() => {
    const panel = getPanel();
    if (!panel) return;
    makeAccordionsFocusable(panel);
    const failure = describeFailure(panel.classList.contains("el-running"));
    if (failure === notice.textContent) return;
    notice.textContent = failure;
    failure ? panel.prepend(notice) : notice.remove();
  }, POLL_INTERVAL_MS);

  const scrollToFooter = ({ target }) => {
    if (target.matches(".el-more button") && getPanel()?.contains(target)) target.scrollIntoView({ behavior: "smooth" });
  };
  document.addEventListener("click", scrollToFooter);
  // The delay lets the accordion open and the message render.
  model.on("msg:custom", () =>
    setTimeout(() => {
      const message = getPanel()?.querySelector(".el-invalid em") ?? getPanel()?.querySelector(".el-banner");
      message?.scrollIntoView({ block: "nearest" });
    }, 300),
  );
  model.send({ kind: "ready" });
  return () => {
    clearInterval(timer);
    document.removeEventListener("click", scrollToFooter);
  };
}

export default { render };
