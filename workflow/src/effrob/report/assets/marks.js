"use strict";

// The marks that plots are made of, in pixels. A point is [x, y], and page.css has the colours.

const CROWD = 150;
const MAX_NAMED_MATCHES = 6;
const RULER = document.createElement("canvas").getContext("2d");
const CORNERS = {
  square: [[-0.9, -0.9], [0.9, -0.9], [0.9, 0.9], [-0.9, 0.9]],
  diamond: [[0, -1.25], [1.25, 0], [0, 1.25], [-1.25, 0]],
  triangle: [[0, -1.25], [1.15, 0.85], [-1.15, 0.85]],
  cross: [[-1, -3], [1, -3], [1, -1], [3, -1], [3, 1], [1, 1], [1, 3], [-1, 3], [-1, 1], [-3, 1], [-3, -1], [-1, -1]]
    .map((corner) => corner.map((value) => 0.42 * value)),
};

const pair = ([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`;

/** Path data through points. A null breaks the line. */
function through(points) {
  return points.map((point, index) => (point ? (points[index - 1] ? "L" : "M") + pair(point) : "")).join("");
}

function path(className, data, style) {
  const made = svg("path", { class: style ? `${className} series` : className, d: data });
  if (style) made.style.setProperty("--colour", style.colour);
  return made;
}

const segments = (className, ends, style) => path(className, ends.map(through).join(""), style);
const polygon = (className, points) => path(className, `${through(points)}Z`);

/** A group's families as one path. Where a search found neighbours on it, that stretch stands out. */
function curves(points, rows, style, look) {
  const found = through(points.map((point, index) => (look.found?.has(rows[index]) ? point : null)));
  return [path("curve", through(points), style), ...(found.includes("L") ? [path("curve found", found, style)] : [])];
}

/** One path for all of a group's markers, which draws far faster than an element each. */
function markers(points, style, radius, className = "") {
  const outline = ([x, y]) =>
    style.shape === "circle"
      ? `M${pair([x - radius, y])}a${radius} ${radius} 0 1 0 ${2 * radius} 0a${radius} ${radius} 0 1 0 ${-2 * radius} 0`
      : `${through(CORNERS[style.shape].map(([dx, dy]) => [x + dx * radius, y + dy * radius]))}Z`;
  return path(`markers ${style.hollow ? "hollow" : ""} ${className}`, points.map(outline).join(""), style);
}

function textWidth(content, size) {
  RULER.font = `${size}px ${getComputedStyle(document.body).fontFamily}`;
  return RULER.measureText(content).width;
}

/** Text centred on a height, and squeezed if it is wider than `room`. */
function text(className, content, [x, y], { anchor = "middle", size = 12, room = Infinity, angle = 0 } = {}) {
  const place = { transform: `translate(${pair([x, y])}) rotate(${angle})`, dy: "0.35em" };
  const made = svg("text", { class: className, "text-anchor": anchor, "font-size": size, ...place }, content);
  if (room < Infinity && textWidth(content, size) > room) {
    made.setAttribute("textLength", room);
    made.setAttribute("lengthAdjust", "spacingAndGlyphs");
  }
  return made;
}

/** Rings around the models that a search found, and names beside the chosen ones and a few found. */
function emphasis(spots, look, frame, { named = true, taken = [] } = {}) {
  const found = spots.filter(({ hover }) => look.found?.has(hover));
  const names = new Map(spots.map((spot) => [spot, look.labels[spot.hover]]).filter(([, name]) => name));
  if (named && look.found?.size <= MAX_NAMED_MATCHES) {
    for (const spot of found) names.set(spot, look.nameOf(spot.hover));
  }
  const byStyle = [...Map.groupBy(found, ({ style }) => style)];
  const isMany = found.length > 2 * MAX_NAMED_MATCHES;
  const rings = markers(found.map(({ at }) => at), { shape: "circle" }, isMany ? 5 : 8, "ring");
  return [
    ...(found.length ? [rings] : []),
    ...byStyle.map(([style, own]) => markers(own.map(({ at }) => at), style, isMany ? 2.4 : 3.6, "found")),
    ...pointLabels(names, spots, frame, [...taken]),
  ];
}

/**
 * Each name where it covers fewest points, and none of the boxes that are `taken`: [centre, half width, half height].
 * A name that finds no such place waits for a zoom.
 */
function pointLabels(names, spots, { left, right, top, bottom }, taken) {
  const ways = [[-1, -1], [-1, 1], [-1, 0], [1, -1], [1, 1], [1, 0], [0, -1], [0, 1]];
  const height = 7;
  return [...names].flatMap(([{ at }, name]) => {
    const half = Math.min(textWidth(name, 11) + 4, right - left) / 2;
    const near = spots.filter((spot) => Math.abs(spot.at[1] - at[1]) < 80 && Math.abs(spot.at[0] - at[0]) < 80 + 2 * half);
    const centres = [12, 26, 44, 64, 88, 116].flatMap((distance) =>
      ways.map(([dx, dy]) => [
        clamp(at[0] + dx * (distance / Math.hypot(dx, dy) + half), left + half, right - half),
        clamp(at[1] + dy * (distance / Math.hypot(dx, dy) + height), top + height, bottom - height),
      ]),
    );
    const costs = centres.map(([x, y], index) => {
      const touches = ([ox, oy], wide, high) => Math.abs(ox - x) < half + wide && Math.abs(oy - y) < height + high;
      const covered = near.filter((spot) => touches(spot.at, 2, 2)).length;
      const isFree = !taken.some((box) => touches(...box)) && !touches(at, 6, 6);
      return isFree ? 3 * Math.min(covered, 100) + 0.1 * index : Infinity;
    });
    const least = Math.min(...costs);
    if (least === Infinity) return [];
    const [x, y] = centres[costs.indexOf(least)];
    taken.push([[x, y], half, height]);
    const edge = [clamp(at[0], x - half, x + half), clamp(at[1], y - height, y + height)];
    return [segments("leader", [[at, edge]]), text("label", name, [x, y], { size: 11, room: 2 * half })];
  });
}

function picture(width, height, ...children) {
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true }, ...children);
}

/** A legend's sample of a group's marker, or of a line, the band, a bar or the dagger. */
function sample(what) {
  if (what.shape) return picture(18, 14, markers([[9, 7]], what, 4));
  if (what === "†") return picture(18, 14, text("", what, [12, 7]));
  if (what === "band") return picture(18, 14, polygon("band", [[0, 2], [18, 2], [18, 12], [0, 12]]));
  return picture(18, 14, segments(what, [what === "bar" ? [[9, 1], [9, 13]] : [[0, 7], [18, 7]]]));
}
