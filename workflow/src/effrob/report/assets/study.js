"use strict";

const { sets, scale, weights } = embedded("data");
const [modelsGrid, weightsGrid] = ["models-grid", "weights-grid"].map((id) => document.getElementById(id));

const store = new Store(
  {
    set: sets[0],
    content: null, // That set's charts and grid, once they are unpacked.
    hidden: [], // Labels in the legends.
    ...FIRST_VIEW, // Of the table of models. Its search also marks points.
    weights: FIRST_VIEW,
    views: {}, // By plot, a zoom or a camera.
    pointed: null,
    box: null,
  },
  render,
);

// The link holds the set, the search and the hidden groups.

function linkOf({ set, search, hidden }) {
  const entries = [["ood", set.key], ...(search ? [["search", search]] : []), ...hidden.map((label) => ["hide", label])];
  return `#${new URLSearchParams(entries)}`;
}

function followLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  const set = sets.find(({ key }) => key === link.get("ood"));
  // Any other link is to a section, and keeps the choices.
  if (set || link.has("search")) store.update({ search: link.get("search") ?? "", hidden: link.getAll("hide"), page: 0 });
  choose(set ?? store.state.set);
}

async function choose(set) {
  if (set === store.state.set && store.state.content) return store.update({});
  store.update({ set, content: null, views: {}, pointed: null, page: 0 });
  const content = await unpacked(set.content).json();
  if (store.state.set === set) store.update({ content });
}

function render(state) {
  const { set, content, search, sort, page, printing } = state;
  document.body.ariaBusy = !content;
  document.getElementById("ood").selectedIndex = sets.indexOf(set);
  showText(document.getElementById("search"), search);
  if (!content) return;
  if (location.hash !== linkOf(state)) history.replaceState(null, "", linkOf(state));
  store.redraw("words", [content], () => showWords(set));
  store.redraw(modelsGrid, [content, search, sort, page, printing], () => {
    drawGrid(modelsGrid, content.grid, state, printing);
    const found = matchingRows(content.grid, search).length;
    document.getElementById("found").value = search.trim() ? `${found.toLocaleString("en")} found` : "";
  });
  if (weights) store.redraw(weightsGrid, [state.weights, printing], () => drawGrid(weightsGrid, weights, state.weights, printing));
  for (const figure of all("[data-chart]")) renderFigure(figure, state);
  drawBox(state.box);
  drawTip(printing ? null : state.pointed, (hover) => describe(hover, content.grid));
}

function showWords(set) {
  for (const name of all(".ood")) name.textContent = set.name;
  for (const part of all("[data-set]")) part.classList.toggle("other-set", sets[part.dataset.set] !== set);
  for (const button of all("[data-suffix]")) {
    button.dataset.file = `figures/${button.closest("figure").dataset.chart}-${set.file}.${button.dataset.suffix}`;
  }
  showDownloads();
}

function renderFigure(figure, { content, hidden, search, views }) {
  const chart = content.charts[figure.dataset.chart];
  figure.hidden = !chart;
  if (!chart) return;
  const isShown = ({ label }) => !hidden.includes(label);
  store.redraw(figure, [chart, hidden], () => {
    figure.classList.toggle("wide", chart.panels?.length > 1);
    figure.querySelector("h3 span").textContent = chart.title;
    figure.querySelector("figcaption span").textContent = chart.caption;
    drawLegend(figure.querySelector(".legend"), chart, { isShown }, (label) =>
      store.update({ hidden: isShown({ label }) ? [...hidden, label] : hidden.filter((other) => other !== label) }),
    );
  });
  for (const [plot, panel] of plotsOf(figure, chart, store)) {
    store.redraw(plot, [chart, hidden, search, views[plot.id], plot.clientWidth], () => {
      const found = search.trim() ? new Set(matchingRows(content.grid, search)) : null;
      const look = { isShown, found, labels: chart.labels, nameOf: (row) => content.grid.rows[row][0][0] };
      drawPlot(plot, chart, panel, views[plot.id], look, scale);
    });
  }
}

/** The lines of a point's label. A model's come from its row in the table. */
function describe(hover, { columns, rows }) {
  if (typeof hover === "string") return hover.split("\n");
  const lines = [];
  rows[hover].forEach(([value, , small], index) => {
    const { title, band, kind } = columns[index];
    if (title === "ρ" && band) lines.push(`ρ, ${band.replace("Line:", "line on").replace(/^Plane$/, "plane")}: ${value}`);
    else if (kind === "number") lines.push(`${title}: ${value}%`);
    else if (band) lines[lines.length - 1] += value === "none" ? "" : ` (${value})`;
    else if (value !== "–") lines.push(`${index ? `${title}: ` : ""}${value}${small ? ` (${small})` : ""}`);
  });
  return lines;
}

listenToGrid(modelsGrid, (changed) => store.update(changed(store.state)));
if (weights) {
  listenToGrid(weightsGrid, (changed) => store.update({ weights: { ...store.state.weights, ...changed(store.state.weights) } }));
}
document.getElementById("ood").addEventListener("change", ({ target }) => choose(sets[target.selectedIndex]));
document.getElementById("search").addEventListener("input", ({ target }) => store.update({ search: target.value, page: 0 }));
addEventListener("pointerdown", ({ target }) => target.closest(".plot") || store.update({ pointed: null }));
addEventListener("hashchange", followLink);
addEventListener("resize", () => store.update({}));
followLink();
