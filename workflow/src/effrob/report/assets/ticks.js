"use strict";

const TICKS = 7;

/** Linear interpolation in a table whose two rows both rise. */
function lookUp(from, to, value) {
  const index = from.findIndex((entry) => entry >= value);
  if (index <= 0) return index ? to.at(-1) : to[0];
  const share = (value - from[index - 1]) / (from[index] - from[index - 1]);
  return to[index - 1] + share * (to[index] - to[index - 1]);
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

/** 5, 2, 1, 0.5 and so on, from above a range down to a hundredth of it. */
function steps(low, high) {
  const top = 10 ** Math.ceil(Math.log10(high - low));
  return [1, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01].map((share) => top * share);
}

/** An axis between other limits, with ticks to suit. `scale` is `scale_table` of axes.py. */
function zoomedAxis(axis, limits, [places, percents]) {
  const within = (place) => limits[0] <= place && place <= limits[1];
  if (axis.kind === "rows") {
    const labels = axis.labels.filter((_, index) => within(axis.ticks[index]));
    return { ...axis, limits, ticks: axis.ticks.filter(within), labels };
  }
  const isPercent = axis.kind === "percent";
  const valueAt = (place) => (isPercent ? lookUp(places, percents, place) : place);
  const placeOf = (value) => (isPercent ? lookUp(percents, places, value) : value);
  const [low, high] = limits.map(valueAt);
  const gap = (limits[1] - limits[0]) / TICKS;
  const apart = (values) => values.slice(1).every((value, index) => placeOf(value) - placeOf(values[index]) > 0.8 * gap);
  const roundIn = (from, to) => steps(from, to).map((step) => multiples(step, from, to));
  const isSpread = (values) =>
    [...values.map(placeOf), limits[1]].every((place, index, places) => place - (places[index - 1] ?? limits[0]) < 2 * gap);
  let values = high > low ? roundIn(low, high).findLast(apart) : [];
  if (high > low && !isSpread(values)) {
    // The scale stretches its tails, where even steps leave the axis bare.
    values = Array.from({ length: TICKS }, (_, index) => {
      const [from, to] = [0.25, 0.75].map((share) => valueAt(limits[0] + (index + share) * gap));
      return roundIn(from, to).flat()[0];
    }).filter((value) => value !== undefined);
  }
  const labels = values.map((value) => String(value).replace("-", "−"));
  return { ...axis, limits, ticks: values.map(placeOf), labels };
}
