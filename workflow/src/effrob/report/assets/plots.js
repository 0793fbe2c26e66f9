"use strict";

// Puts the charts of chart.py on the page, and lets the reader explore them.

const ROW_PIXELS = 18;
const MIN_WIDTH = 200;
const MAX_ZOOM = 200;
const ELEVATION = 18;

const spanOf = ([low, high]) => high - low;

/** What each plot last drew. It follows from the state, and is kept to find points quickly. */
const drawings = new Map();

function drawLegend(legend, chart, look, toggle) {
  const focused = [...legend.children].indexOf(document.activeElement);
  const groups = chart.legend.map((style) => {
    const button = element("button", "", sample(style), style.label);
    button.ariaPressed = look.isShown(style);
    button.addEventListener("click", () => toggle(style));
    return button;
  });
  const keys = Object.entries(chart.keys).map(([kind, meaning]) => element("span", "", sample(kind), meaning));
  legend.replaceChildren(...groups, ...keys);
  groups[focused]?.focus();
}

/** A figure's plots, one for each panel. A scene is its own only panel. */
function plotsOf(figure, chart, store) {
  const holder = figure.querySelector(".panels");
  const panels = chart.panels ?? [chart];
  while (holder.children.length < panels.length) {
    const reset = element("button", "button reset", "Reset view");
    const plot = element("div", chart.panels ? "plot" : "plot scene", element("div"), reset);
    Object.assign(plot, { id: `plot-${figure.dataset.chart}-${holder.children.length}`, tabIndex: 0, role: "application" });
    const actions = plotActions(plot, store);
    listenToPlot(plot, actions);
    reset.addEventListener("click", () => (actions.reset(), plot.focus()));
    holder.append(element("div", "panel", element("h4"), plot));
  }
  return all(".plot", holder).map((plot, index) => [plot, panels[index]]);
}

/** `view` is the reader's zoom, as the limits of x and y, or a scene's camera. */
function drawPlot(plot, chart, panel, view, look, scale) {
  const width = Math.max(plot.clientWidth, MIN_WIDTH);
  const title = chart.panels ? panel.title : "";
  plot.previousSibling.textContent = title;
  plot.ariaLabel = `${chart.title}. ${title}. N and P step through the points.`;
  plot.querySelector(".reset").hidden = !view;
  let drawing;
  if (chart.panels) {
    const height = chart.rows ? 50 + ROW_PIXELS * Math.max(chart.rows, 5) : clamp(0.85 * width, 280, 400);
    const shown = withoutHiddenRows(panel, look.hidden);
    const whole = [shown.x.limits, shown.y.limits];
    const [x, y] = [shown.x, shown.y].map((axis, d) =>
      !view || spanOf(view[d]) >= spanOf(whole[d]) ? axis : zoomedAxis(axis, view[d], scale),
    );
    drawing = { ...drawPanel({ ...shown, x, y }, look, width, height), whole };
  } else {
    const camera = view ?? { azimuth: chart.azimuth, elevation: ELEVATION };
    drawing = { ...drawScene(chart, look, width, clamp(0.85 * width, 280, 460), camera), camera };
  }
  drawings.set(plot.id, drawing);
  plot.firstChild.replaceChildren(drawing.image);
}

/** A panel of named rows, closed up where a row is about a hidden group. */
function withoutHiddenRows(panel, hidden) {
  const isKept = panel.y.groups.map((groups) => !groups.some((group) => hidden.includes(group)));
  if (isKept.every(Boolean)) return panel;
  const labels = panel.y.labels.filter((_, row) => isKept[row]);
  const moved = (height) => {
    const row = Math.round(-height);
    return isKept[row] ? height + isKept.slice(0, row).filter((kept) => !kept).length : null;
  };
  const [low, high] = panel.y.limits;
  const y = { ...panel.y, labels, ticks: panel.y.ticks.slice(0, labels.length), limits: [low + isKept.length - labels.length, high] };
  return { ...panel, y, points: panel.points.map((points) => ({ ...points, y: points.y.map(moved) })) };
}

/** Limits moved, and if need be narrowed, to lie inside the whole axis. */
function inside([low, high], whole) {
  if (high - low > 0.999 * spanOf(whole)) return whole;
  const shift = clamp(low, whole[0], whole[1] - (high - low)) - low;
  return [low + shift, high + shift];
}

function plotActions(plot, store) {
  const { id } = plot;
  const isScene = plot.matches(".scene");
  const drawing = () => drawings.get(id);
  const pointed = () => (store.state.pointed?.plot === id ? store.state.pointed.hover : null);
  const pointedSpot = () => drawing().spots.find(({ hover }) => hover === pointed());
  const pointAt = (spot) => store.update({ pointed: spot ? { plot: id, hover: spot.hover } : null, box: null });
  const show = (view) => store.update({ views: { ...store.state.views, [id]: view }, box: null });
  const turn = (dx, dy) => {
    const { azimuth, elevation } = drawing().camera;
    show({ azimuth: azimuth - dx, elevation: clamp(elevation + dy, 0, 70) });
  };
  const zoomTo = (wanted) => {
    const { whole } = drawing();
    const limits = wanted.map((ends, d) => inside(ends, whole[d]));
    const share = Math.min(...limits.map((ends, d) => spanOf(ends) / spanOf(whole[d])));
    if (share > 1 / MAX_ZOOM) show(share < 1 ? limits : undefined);
  };
  const step = (by) => {
    const spots = drawing().spots.toSorted((a, b) => a.at[0] - b.at[0]);
    const index = spots.indexOf(pointedSpot());
    pointAt(spots.at((index < 0 ? Math.min(by, 0) : index + by) % spots.length));
  };
  return {
    step,
    point([x, y], reach) {
      const distance = ({ at }) => Math.hypot(at[0] - x, at[1] - y);
      const near = drawing().spots.filter((spot) => distance(spot) <= reach);
      pointAt(near.sort((a, b) => distance(a) - distance(b))[0]);
    },
    leave: () => (pointed() !== null || store.state.box) && pointAt(null),
    drag(from, to, [dx, dy]) {
      pointAt(null);
      if (isScene) turn(dx / 2, dy / 2);
      else store.update({ box: { plot: id, from, to } });
    },
    drop(from, to) {
      pointAt(null);
      if (isScene) return;
      const [start, end] = [from, to].map(drawing().toData);
      // A drag along one axis leaves the other as it is.
      const isFlat = (d) => Math.abs(to[d] - from[d]) < 2 * DRAG_PIXELS;
      zoomTo(drawing().limits.map((now, d) => (isFlat(d) ? now : [start[d], end[d]].sort((a, b) => a - b))));
    },
    nudge: (dx, dy) => (isScene ? turn(10 * dx, 5 * dy) : step(dx + dy)),
    zoom(factor) {
      if (isScene) return;
      const { limits, toData } = drawing();
      const centre = pointedSpot() ? toData(pointedSpot().at) : limits.map(([low, high]) => (low + high) / 2);
      zoomTo(limits.map((ends, d) => ends.map((end) => centre[d] + factor * (end - centre[d]))));
    },
    reset: () => (pointAt(null), show(undefined)),
  };
}

/** Lay an element of the body over a box in a plot, given in that plot's pixels. */
function layOver(overlay, plot, [x, y], [width, height] = []) {
  const { left, top } = document.getElementById(plot).getBoundingClientRect();
  Object.assign(overlay.style, { left: `${scrollX + left + x}px`, top: `${scrollY + top + y}px` });
  if (width !== undefined) Object.assign(overlay.style, { width: `${width}px`, height: `${height}px` });
}

function drawBox(box) {
  const overlay = document.getElementById("zoom-box");
  overlay.hidden = !box;
  if (!box) return;
  const { plot, from, to } = box;
  layOver(overlay, plot, from.map((value, d) => Math.min(value, to[d])), from.map((value, d) => Math.abs(to[d] - value)));
}

/** The label of the point under the pointer, wholly inside the window. */
function drawTip(pointed, describe) {
  const [tip, ring] = all("#tip, #tip-ring");
  const spot = pointed && drawings.get(pointed.plot).spots.find(({ hover }) => hover === pointed.hover);
  tip.hidden = ring.hidden = !spot;
  if (!spot) return;
  tip.replaceChildren(...describe(spot.hover).map((line) => element("div", "", line)));
  layOver(ring, pointed.plot, spot.at);
  const { left, top } = document.getElementById(pointed.plot).getBoundingClientRect();
  const [x, y] = [left + spot.at[0], top + spot.at[1]];
  const { clientWidth, clientHeight } = document.documentElement;
  const { offsetWidth: width, offsetHeight: height } = tip;
  const below = y + 14 + height < clientHeight - 4;
  const corner = [
    clamp(x + 12, 4, clientWidth - width - 4) - left,
    clamp(below ? y + 14 : y - 14 - height, 4, clientHeight - height - 4) - top,
  ];
  layOver(tip, pointed.plot, corner);
}
