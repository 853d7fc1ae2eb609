// Shows the meaning of a term or a control on hover or keyboard focus, and highlights a term's part of the plots.

const HELP_MARGIN = 8;

// Returns the element that `target` asks about, with its help text.
function findHelp(target, isFocus) {
  const term = target.closest?.("[data-help]");
  if (term) return [term, term.dataset.help];
  const control = target.closest?.(".el-control");
  return control && (isFocus || target.closest("label")) ? [control, control.querySelector("i + span")?.textContent] : [];
}

// Places the help beside a control, and otherwise above its element, so that it covers no plot that it refers to.
function placeHelp(tooltip, anchor) {
  const { left, right, top, bottom } = anchor.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const above = top - height - HELP_MARGIN;
  const [x, y] = anchor.matches(".el-control") ? [right + 2 * HELP_MARGIN, top] : [left, above > 0 ? above : bottom + HELP_MARGIN];
  const clamp = (value, limit) => `${Math.max(Math.min(value, limit - HELP_MARGIN), HELP_MARGIN)}px`;
  Object.assign(tooltip.style, { left: clamp(x, innerWidth - width), top: clamp(y, innerHeight - height) });
}

// Fades every trace but those whose `meta` is `part`, in the plots that have such a trace.
function highlightPart(anchor) {
  for (const element of document.querySelectorAll(".el-faded, .el-highlighted")) {
    element.classList.remove("el-faded", "el-highlighted");
  }
  const part = anchor?.dataset.part;
  for (const plot of (part && anchor.closest(".el-screen").querySelectorAll(".el-plot")) || []) {
    if (!plot.data?.some(({ meta }) => meta === part)) continue;
    for (const group of plot.querySelectorAll(".scatterlayer .trace")) {
      group.classList.add(group.__data__[0].trace.meta === part ? "el-highlighted" : "el-faded");
    }
  }
}

function installHelp() {
  if (document.getElementById("el-help")) return;
  const tooltip = Object.assign(document.createElement("div"), { id: "el-help", role: "tooltip", hidden: true });
  document.body.append(tooltip);
  let current;
  let isUsingKeyboard = false;
  function showHelp(anchor, text) {
    if (anchor === current) return;
    current?.removeAttribute("aria-describedby");
    current = anchor;
    Object.assign(tooltip, { textContent: text ?? "", hidden: !text });
    highlightPart(anchor);
    if (!text) return;
    anchor.setAttribute("aria-describedby", tooltip.id);
    placeHelp(tooltip, anchor);
  }
  const listeners = {
    pointerover: ({ target }) => showHelp(...findHelp(target, false)),
    pointerdown: () => (isUsingKeyboard = false),
    focusin: ({ target }) => isUsingKeyboard && showHelp(...findHelp(target, true)),
    focusout: () => isUsingKeyboard && showHelp(),
    keydown: ({ key }) => ((isUsingKeyboard = true), key !== "Tab" && key !== "Shift" && showHelp()),
    scroll: () => current && !tooltip.hidden && placeHelp(tooltip, current),
  };
  for (const [name, listener] of Object.entries(listeners)) document.addEventListener(name, listener, true);
}

