"use strict";

/**
 * A Panel of chart.py as SVG, with the places of its points and the way back from pixels to data.
 * `look` has the `hidden` groups, isShown(style), the set of `found` rows or null, `labels` and nameOf(row).
 */
function drawPanel(panel, look, width, height) {
  const { x: xAxis, y: yAxis } = panel;
  const rowNames = yAxis.kind === "rows" && yAxis.title === "";
  const widest = (texts) => Math.max(0, ...texts.map((line) => textWidth(line, 12)));
  const yLabels = Math.min(widest(yAxis.labels.flatMap((label) => label.split("\n"))), 0.55 * width);
  const frame = {
    left: 10 + yLabels + (yAxis.title ? 20 : 0),
    right: width - 14 - widest(panel.points.flatMap(({ notes }) => notes)),
    top: 8,
    bottom: height - 42,
  };
  const { left, right, top, bottom } = frame;
  const between = ([a, b], [c, d]) => (value) => c + ((value - a) / (b - a)) * (d - c);
  const [toX, toY] = [between(xAxis.limits, [left, right]), between(yAxis.limits, [bottom, top])];
  const at = (x, y) => (x === null || y === null ? null : [toX(x), toY(y)]);
  const places = ({ x, y }) => x.map((value, index) => at(value, y[index]));
  const isInside = ([x, y]) => left <= x && x <= right && top <= y && y <= bottom;

  const series = panel.points.filter(({ style }) => look.isShown(style));
  const crowded = panel.points.reduce((sum, { x }) => sum + x.length, 0) > CROWD;
  const bars = series.flatMap(({ x, y, x_span, y_span, style }) => {
    const each = (className, ends) => segments(className, x.map((_, index) => ends(index)), style);
    return [
      panel.stems && each("stem", (i) => [at(0, y[i]), at(x[i], y[i])]),
      x_span && each("bar", (i) => x_span.map((end) => at(end[i], y[i]))),
      y_span && each("bar", (i) => y_span.map((end) => at(x[i], end[i]))),
    ].filter(Boolean);
  });
  const lines = panel.lines
    .filter(({ style }) => !style || look.isShown(style))
    .flatMap((line) => (line.rows ? curves(places(line), line.rows, line.style, look) : path(line.kind, through(places(line)), line.style)));
  const spots = series.flatMap((points) =>
    places(points)
      .map((place, index) => ({ at: place, hover: points.hover[index], style: points.style }))
      .filter((spot) => spot.at && isInside(spot.at)),
  );
  const dots = [...Map.groupBy(spots, ({ style }) => style)].map(([style, own]) =>
    markers(own.map((spot) => spot.at), style, crowded ? 2 : 3.6),
  );
  const notes = series
    .flatMap(({ notes, y }) => notes.map((note, index) => [note, at(xAxis.limits[0], y[index])]))
    .filter(([, place]) => place && isInside(place));
  const isSearched = look.found && typeof panel.points[0].hover[0] === "number";
  const box = { x: left, y: top, width: right - left, height: bottom - top };
  const clipped = svg(
    "svg",
    { ...box, viewBox: Object.values(box).join(" "), class: `${crowded ? "crowded" : ""} ${isSearched ? "searched" : ""}` },
    ...(panel.band ? [polygon("band", places(panel.band))] : []),
    ...bars,
    ...(crowded ? [...dots, ...lines] : [...lines, ...dots]),
  );

  const [xs, ys] = [xAxis.ticks.map(toX), yAxis.ticks.map(toY)];
  const rowLabel = (label, y) =>
    label.split("\n").map((line, index, { length }) =>
      text("y tick", line, [left - 6, y + 14 * (index - (length - 1) / 2)], { anchor: "end", room: yLabels }),
    );
  const image = picture(
    width,
    height,
    segments("rule", [...xs.map((x) => [[x, top], [x, bottom]]), ...ys.map((y) => [[left, y], [right, y]])]),
    path("frame", through([[left, top], [left, bottom], [right, bottom]])),
    ...xs.map((x, index) => text("x tick", xAxis.labels[index], [x, bottom + 12])),
    ...ys.flatMap((y, index) => rowLabel(yAxis.labels[index], y)),
    text("title", xAxis.title, [(left + right) / 2, height - 10], { size: 13, room: 2 * width - left - right }),
    text("title", yAxis.title, [9, (top + bottom) / 2], { size: 13, room: bottom, angle: -90 }),
    ...notes.map(([note, [, y]]) => text(`note ${note.replace("†", "")}`, note, [right + 8, y], { anchor: "start" })),
    clipped,
    ...emphasis(spots, look, frame, { named: !rowNames }),
  );
  const [fromX, fromY] = [between([left, right], xAxis.limits), between([bottom, top], yAxis.limits)];
  const toData = ([x, y]) => [fromX(clamp(x, left, right)), fromY(clamp(y, top, bottom))];
  return { image, spots, toData, limits: [xAxis.limits, yAxis.limits] };
}
