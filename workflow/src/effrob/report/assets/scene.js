"use strict";

const SCENE_HEIGHT = 0.85;
const radians = (degrees) => (degrees * Math.PI) / 180;

/** A Scene of chart.py as SVG, seen from `camera`, with the places of its points. */
function drawScene(scene, look, width, height, camera) {
  const [turn, rise] = [radians(camera.azimuth), radians(camera.elevation)];
  const tall = SCENE_HEIGHT * Math.cos(rise) + Math.SQRT2 * Math.sin(rise);
  const size = Math.min((width - 76) / Math.SQRT2, (height - 56) / tall);
  /** From the box, which reaches 0.5 either way along each axis. */
  const project = ([x, y, z]) => {
    const [across, nearer] = [y * Math.cos(turn) - x * Math.sin(turn), x * Math.cos(turn) + y * Math.sin(turn)];
    const up = SCENE_HEIGHT * z * Math.cos(rise) - nearer * Math.sin(rise);
    return [width / 2 + 18 + size * across, height / 2 - 20 - size * up];
  };
  const axes = [scene.x, scene.y, scene.z];
  const inBox = ({ limits: [low, high] }, value) => (value - low) / (high - low) - 0.5;
  const at = (...values) => (values[0] === null ? null : project(values.map((value, d) => inBox(axes[d], value))));
  const places = ([x, y, z]) => x.map((_, index) => at(x[index], y[index], z[index]));

  // The walls stand on the far side of the points.
  const far = [Math.cos(turn) > 0 ? -0.5 : 0.5, Math.sin(turn) > 0 ? -0.5 : 0.5, -0.5];
  const walls = [[0, 1], [0, 2], [1, 2]].flatMap(([a, b]) => {
    const on = (u, v) => project(far.with(a, u).with(b, v));
    const along = (d) => axes[d].ticks.map((tick) => inBox(axes[d], tick));
    return [
      polygon("wall", [on(-0.5, -0.5), on(0.5, -0.5), on(0.5, 0.5), on(-0.5, 0.5)]),
      segments("rule", [...along(a).map((u) => [on(u, -0.5), on(u, 0.5)]), ...along(b).map((v) => [on(-0.5, v), on(0.5, v)])]),
    ];
  });
  const edges = [far.with(1, -far[1]), far.with(0, -far[0])];
  const leftmost = project(edges[0])[0] < project(edges[1])[0] ? edges[0] : edges[1];
  const scales = [...edges, leftmost].map((edge, d) =>
    edgeScale(axes[d], (tick) => project(edge.with(d, inBox(axes[d], tick))), d === 2),
  );

  const clouds = scene.clouds.filter(({ style }) => look.isShown(style));
  const crowded = scene.clouds.reduce((sum, { x }) => sum + x.length, 0) > CROWD;
  const spots = clouds.flatMap(({ x, y, z, foot, hover, style }) =>
    x.map((_, i) => ({ at: at(x[i], y[i], z[i]), foot: at(x[i], y[i], foot[i]), hover: hover[i], style })),
  );
  const byStyle = (chosen) => [...Map.groupBy(chosen, ({ style }) => style)];
  const stems = (chosen) => byStyle(chosen).map(([style, own]) => segments("bar", own.map((spot) => [spot.at, spot.foot]), style));
  const isAbove = (spot) => spot.at[1] <= spot.foot[1];
  const models = svg(
    "g",
    { class: `${crowded ? "crowded" : ""} ${look.found ? "searched" : ""}` },
    ...stems(spots.filter((spot) => !isAbove(spot))),
    polygon("band plane", places(scene.outline)),
    ...stems(spots.filter(isAbove)),
    ...clouds.flatMap((cloud) => curves(places(cloud.curves), cloud.curve_rows, cloud.style, look)),
    ...byStyle(spots).map(([style, own]) => markers(own.map((spot) => spot.at), style, crowded ? 2 : 3.4)),
  );
  const frame = { left: 0, right: width, top: 0, bottom: height };
  const marked = emphasis(spots, look, frame, { taken: scales.flatMap(({ boxes }) => boxes) });
  return { image: picture(width, height, ...walls, ...scales.flatMap(({ marks }) => marks), models, ...marked), spots };
}

/** An axis's ticks and title, beside the edge of the box that `place` runs along, and the boxes that they take. */
function edgeScale(axis, place, isUpright) {
  const [start, end] = axis.limits.map(place).toSorted((a, b) => a[0] - b[0] || b[1] - a[1]);
  const angle = Math.atan2(end[1] - start[1], end[0] - start[0]);
  const length = Math.hypot(end[0] - start[0], end[1] - start[1]);
  const out = isUpright ? [-1, 0] : [-Math.sin(angle), Math.cos(angle)];
  const moved = ([x, y], distance) => [x + distance * out[0], y + distance * out[1]];
  const boxes = [];
  let last = null;
  const ticks = axis.ticks.flatMap((tick, index) => {
    const at = place(tick);
    if (last && Math.abs(at[0] - last[0]) < 26 && Math.abs(at[1] - last[1]) < 14) return [];
    last = at;
    const centre = moved(at, isUpright ? 17 : 14);
    boxes.push([centre, textWidth(axis.labels[index], 12) / 2, 7]);
    return [segments("frame", [[at, moved(at, 4)]]), text("tick", axis.labels[index], centre)];
  });
  const middle = moved([(start[0] + end[0]) / 2, (start[1] + end[1]) / 2], isUpright ? 42 : 34);
  const title = { size: 13, room: Math.max(length + 40, 90), angle: (angle * 180) / Math.PI };
  const half = Math.min(textWidth(axis.title, title.size), title.room) / 2;
  boxes.push([middle, half * Math.abs(Math.cos(angle)) + 7, half * Math.abs(Math.sin(angle)) + 7]);
  return { marks: [segments("frame", [[start, end]]), ...ticks, text("title", axis.title, middle, title)], boxes };
}
