// Renders the model's `spec` with plotly.js, and acknowledges each render so that the kernel sends the next.

const CONFIG = { displayModeBar: false, showTips: false, typesetMath: false };
const IMMEDIATE_TRANSITION = { mode: "immediate", transition: { duration: 0 }, frame: { duration: 0, redraw: false } };
const EXPORT_SIZE = { width: 720, height: 450 };
const CAPTION_LINE_LENGTH = 130;
const TOP_MARGIN = 10;
const RETRY_INTERVAL_MS = 10000;

// plotly.js is 5 MB, so the first plot on a page fetches it from the kernel, and the others reuse it.
function loadPlotly(model) {
  const shared = (globalThis.entropyLabPlotly ??= {});
  shared.loaded ??= new Promise((resolve) => (shared.resolve = resolve));
  if (!shared.isLoaded && !(Date.now() - shared.requestTime < RETRY_INTERVAL_MS)) {
    shared.requestTime = Date.now();
    model.on("msg:custom", (_, [source]) => {
      if (shared.isLoaded) return;
      shared.isLoaded = true;
      const module = { exports: {} };
      new Function("module", "exports", "define", new TextDecoder().decode(source))(module, module.exports);
      shared.resolve(module.exports);
    });
    model.send({ kind: "library" });
  }
  return shared.loaded;
}

function createSaveButtons(saveImage) {
  const bar = Object.assign(document.createElement("div"), { className: "el-save" });
  for (const format of ["png", "svg"]) {
    const button = document.createElement("button");
    button.textContent = format.toUpperCase();
    button.title = `Download this figure as ${format.toUpperCase()}`;
    button.onclick = () => saveImage(format);
    bar.append(button);
  }
  return bar;
}

// Returns the figure of `spec` with `text` as a footnote, escaped because plotly interprets markup and LaTeX.
function addCaption(spec, text) {
  const { data, layout } = JSON.parse(spec);
  const lines = text.match(new RegExp(`.{1,${CAPTION_LINE_LENGTH}}( |$)|.{${CAPTION_LINE_LENGTH}}`, "g")) ?? [];
  const footnote = {
    text: lines.map((line) => line.replace(/[&<>$]/g, (character) => `&#${character.charCodeAt(0)};`)).join("<br>"),
    ...{ x: 0, y: 0, xref: "paper", yref: "paper", xanchor: "left", yanchor: "top", align: "left", showarrow: false },
    ...{ xshift: 8 - layout.margin.l, yshift: -layout.margin.b, font: { size: 10 } },
  };
  const margin = { ...layout.margin, b: layout.margin.b + 7 + 13 * lines.length };
  return { data, layout: { ...layout, margin, annotations: [...(layout.annotations ?? []), footnote] } };
}

// Whether new points can replace the old without touching the axes, which takes half the time of a redraw.
function fitsAxes(data, { xaxis, yaxis }) {
  const isInRange = (values, { type, range }) =>
    type === "linear" && range && values.every((value) => value === null || (range[0] <= value && value <= range[1]));
  return data.every(({ type, x, y }) => type === "scatter" && isInRange(x, xaxis) && isInRange(y, yaxis));
}

function render({ model, el }) {
  const plot = Object.assign(document.createElement("div"), { className: "el-plot" });
  plot.dataset.name = model.get("name");
  const plotlyPromise = loadPlotly(model);
  const saveImage = async (format) => {
    const options = { format, filename: model.get("name"), scale: format === "png" ? 3 : 1, ...EXPORT_SIZE };
    (await plotlyPromise).downloadImage(addCaption(model.get("spec"), model.get("caption")), options);
  };
  const heading = Object.assign(document.createElement("div"), { className: "el-plot-heading" });
  const showHeading = () => (heading.innerHTML = model.get("heading")); // escaped by the kernel
  showHeading();
  model.on("change:heading", showHeading);
  // anywidget applies a widget's classes only once.
  model.on("change:_dom_classes", () => el.classList.toggle("el-hidden", model.get("_dom_classes").includes("el-hidden")));
  const frame = Object.assign(document.createElement("div"), { className: "el-plot-frame" });
  frame.append(plot);
  el.append(createSaveButtons(saveImage), heading, frame);

  let renderedKey = "";
  let renderedStyle = "";
  let queue = plotlyPromise;
  async function drawFigure() {
    const scale = Number(getComputedStyle(el).getPropertyValue("--plot-scale")) || 1;
    const spec = model.get("spec");
    const { data, layout } = JSON.parse(spec);
    frame.style.minHeight = layout.height ? `${scale * (layout.height - layout.margin.t + TOP_MARGIN)}px` : "";
    const [width, height] = [frame.clientWidth / scale, frame.clientHeight / scale];
    const renderKey = `${width} ${height} ${spec}`;
    if (!width || !height || renderKey === renderedKey) return; // a hidden plot is drawn when it gets a size
    renderedKey = renderKey;
    // The heading replaces the title and the legend.
    Object.assign(layout, { title: undefined, showlegend: false, margin: { ...layout.margin, t: TOP_MARGIN } });
    const style = JSON.stringify([width, height, layout, data.map(({ x, y, ...rest }) => [rest, x?.length > 0])]);
    const Plotly = await plotlyPromise;
    if (style === renderedStyle && fitsAxes(data, plot.layout)) {
      await Plotly.animate(plot, { data: data.map(({ x, y }) => ({ x, y })) }, IMMEDIATE_TRANSITION);
    } else {
      await Plotly.react(plot, data, { ...layout, width, height }, CONFIG);
    }
    renderedStyle = style;
    plot.dataset.frames = Number(plot.dataset.frames ?? 0) + 1;
  }
  const queueRedraw = () => (queue = queue.then(drawFigure).catch(console.error));
  const redrawAndAcknowledge = () => queueRedraw().then(() => model.send({ kind: "drawn" }));

  const resizeObserver = new ResizeObserver(queueRedraw);
  resizeObserver.observe(frame);
  model.on("change:spec", redrawAndAcknowledge);
  redrawAndAcknowledge();
  return () => {
    resizeObserver.disconnect();
    model.off("change:heading", showHeading);
    model.off("change:spec", redrawAndAcknowledge);
    plotlyPromise.then((Plotly) => Plotly.purge(plot));
  };
}

export default { render };
