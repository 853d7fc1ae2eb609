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
      model.send({ event: "ping" });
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

// Sorts by the column of `button`, largest first, and the other way on a second press. Blank cells stay last.
function sortTable(button) {
  const header = button.closest("th");
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "descending" ? 1 : -1;
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const getKey = (row) => {
    const cell = row.cells[header.cellIndex];
    return cell.dataset.key === undefined ? cell.textContent : Number(cell.dataset.key.replace("inf", "Infinity"));
  };
  const compare = (a, b) => Number.isNaN(a) - Number.isNaN(b) || sign * ((a > b) - (a < b));
  body.append(...[...body.rows].sort((a, b) => compare(getKey(a), getKey(b))));
}

// The kernel answers an action by replacing the card, which would drop the keyboard focus.
function keepFocus(button) {
  const card = button.closest(".widget-html-content");
  const observer = new MutationObserver(() => {
    observer.disconnect();
    if (document.activeElement === document.body) card.querySelector(`[data-action="${button.dataset.action}"]`)?.focus();
  });
  observer.observe(card, { childList: true });
}

function render({ model, el }) {
  setXsrfCookie();
  installHelp();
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

  const handleClick = ({ target }) => {
    const button = target.closest("button");
    if (!button || !getPanel()?.contains(button)) return;
    if (button.matches(".el-more *")) button.scrollIntoView({ behavior: "smooth" });
    if (button.matches(".el-sort")) sortTable(button);
    if (button.dataset.action) {
      keepFocus(button);
      model.send({ event: button.dataset.action });
    }
  };
  document.addEventListener("click", handleClick);
  // The delay lets the accordion open and the message render.
  model.on("msg:custom", () =>
    setTimeout(() => {
      const message = getPanel()?.querySelector(".el-invalid em") ?? getPanel()?.querySelector(".el-banner");
      message?.scrollIntoView({ block: "nearest" });
    }, 300),
  );
  model.send({ event: "ready" });
  return () => {
    clearInterval(timer);
    document.removeEventListener("click", handleClick);
  };
}

export default { render };
