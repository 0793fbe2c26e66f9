"use strict";

const { sets, scale, weights, aliases } = embedded("data");
const [modelsGrid, weightsGrid] = ["models-grid", "weights-grid"].map((id) => document.getElementById(id));

const store = new Store(
  {
    set: sets[0],
    content: null, // That set's charts and grid, once they are unpacked.
    section: "", // The one that the address names.
    hidden: [], // Groups, or other entries of a legend by their labels.
    ...FIRST_VIEW, // Of the table of models. Its search also marks points.
    weights: FIRST_VIEW,
    views: {}, // By plot, a zoom or a camera.
    pointed: null,
    box: null,
  },
  render,
);

// The link holds the section, the set, the search and the hidden groups: #models&ood=sketch&hide=other.
// The plots are drawn after the page has loaded, too late for the browser to find a place on it.
// So the page scrolls by itself, to where the reader was or else to the section.

history.scrollRestoration = "manual";

function linkOf({ section, set, search, hidden }) {
  const entries = [["ood", set.key], ...(search ? [["search", search]] : []), ...hidden.map((name) => ["hide", name])];
  return `#${section && `${section}&`}${new URLSearchParams(entries)}`;
}

async function followLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  const section = all("main > section").find(({ id }) => link.has(id));
  const visited = history.state;
  const hidden = link.getAll("hide").map((name) => new Map(aliases).get(name) ?? name);
  // A link to a section alone keeps the choices.
  const choices = ["ood", "search", "hide"].some((key) => link.has(key)) && { search: link.get("search") ?? "", hidden, page: 0 };
  store.update({ ...choices, section: section?.id ?? "" });
  await choose(sets.find(({ key }) => key === link.get("ood")) ?? store.state.set);
  if (visited) scrollTo(0, visited.scrollY);
  else section?.scrollIntoView();
}

async function choose(set) {
  if (set === store.state.set && store.state.content) return;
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
  if (location.hash !== linkOf(state)) history.replaceState(history.state, "", linkOf(state));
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
    button.dataset.file = `${set.files[button.closest("figure").dataset.chart]}.${button.dataset.suffix}`;
  }
  showDownloads();
}

function renderFigure(figure, { content, hidden, search, views }) {
  const chart = content.charts[figure.dataset.chart];
  figure.hidden = !chart;
  if (!chart) return;
  const nameOf = ({ group, label }) => group || label;
  const isShown = (style) => !hidden.includes(nameOf(style));
  store.redraw(figure, [chart, hidden], () => {
    figure.classList.toggle("wide", chart.panels?.length > 1);
    figure.querySelector("h3 span").textContent = chart.title;
    figure.querySelector("figcaption span").textContent = chart.caption;
    drawLegend(figure.querySelector(".legend"), chart, { isShown }, (style) =>
      store.update({ hidden: isShown(style) ? [...hidden, nameOf(style)] : hidden.filter((other) => other !== nameOf(style)) }),
    );
  });
  for (const [plot, panel] of plotsOf(figure, chart, store)) {
    store.redraw(plot, [chart, hidden, search, views[plot.id], plot.clientWidth], () => {
      const found = search.trim() ? new Set(matchingRows(content.grid, search)) : null;
      const look = { hidden, isShown, found, labels: chart.labels, nameOf: (row) => content.grid.rows[row][0][0] };
      drawPlot(plot, chart, panel, views[plot.id], look, scale);
    });
  }
}

/** The lines of a point's label. A model's hold all that its row in the table does. */
function describe(hover, { columns, rows }) {
  if (typeof hover === "string") return hover.split("\n");
  return rows[hover].flatMap(([value, , small], index) => {
    const { title, band, kind } = columns[index];
    const aside = !small ? "" : small.startsWith("[") ? ` ${small}` : ` (${small})`;
    if (title === "ρ") return `ρ, ${band.replace("Line:", "line on").replace(/^Plane$/, "plane")}: ${value}${aside}`;
    if (kind === "number") return `${title}: ${value}%${aside}`;
    return value === "–" ? [] : `${index ? `${title}: ` : ""}${value}${aside}`;
  });
}

listenToGrid(modelsGrid, (changed) => store.update(changed(store.state)));
if (weights) {
  listenToGrid(weightsGrid, (changed) => store.update({ weights: { ...store.state.weights, ...changed(store.state.weights) } }));
}
document.getElementById("ood").addEventListener("change", ({ target }) => choose(sets[target.selectedIndex]));
document.getElementById("search").addEventListener("input", ({ target }) => store.update({ search: target.value, page: 0 }));
addEventListener("pointerdown", ({ target }) => target.closest(".plot") || store.update({ pointed: null }));
addEventListener("hashchange", followLink);
addEventListener("scrollend", () => store.state.content && history.replaceState({ scrollY }, ""));
addEventListener("resize", () => store.update({}));
followLink();
