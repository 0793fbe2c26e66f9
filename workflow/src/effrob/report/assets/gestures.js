"use strict";

const DRAG_PIXELS = 6;
const REACH_PIXELS = { mouse: 14, touch: 28, pen: 20 };

/**
 * Turns mouse, touch and keys on a plot into calls of `actions`:
 * point(place, reach), leave(), step(by), drag(from, to, moved), drop(from, to), nudge(dx, dy),
 * zoom(factor) and reset().
 */
function listenToPlot(plot, actions) {
  let press = null;
  let pointerType = "mouse";
  const place = ({ clientX, clientY }) => {
    const { left, top } = plot.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  const on = (type, listener) => plot.addEventListener(type, listener);

  on("pointerdown", (event) => {
    if (event.button || event.target.closest("button")) return;
    pointerType = event.pointerType;
    press = { from: place(event), last: place(event), isDrag: false };
    plot.setPointerCapture(event.pointerId);
  });
  on("pointermove", (event) => {
    const to = place(event);
    if (!press) return actions.point(to, REACH_PIXELS[event.pointerType]);
    press.isDrag ||= Math.hypot(to[0] - press.from[0], to[1] - press.from[1]) > DRAG_PIXELS;
    if (press.isDrag) actions.drag(press.from, to, [to[0] - press.last[0], to[1] - press.last[1]]);
    press.last = to;
  });
  on("pointerup", (event) => {
    if (press?.isDrag) actions.drop(press.from, place(event));
    else if (press) actions.point(place(event), REACH_PIXELS[event.pointerType]);
    press = null;
  });
  on("pointercancel", () => {
    press = null;
    actions.leave();
  });
  // A finger leaves as it lifts, and its label must stay.
  on("pointerleave", (event) => event.pointerType === "touch" || actions.leave());
  on("blur", actions.leave);
  on("dblclick", () => pointerType === "touch" || actions.reset());

  const keys = {
    ArrowLeft: () => actions.nudge(-1, 0),
    ArrowRight: () => actions.nudge(1, 0),
    ArrowUp: () => actions.nudge(0, -1),
    ArrowDown: () => actions.nudge(0, 1),
    n: () => actions.step(1),
    p: () => actions.step(-1),
    "+": () => actions.zoom(0.5),
    "=": () => actions.zoom(0.5),
    "-": () => actions.zoom(2),
    Escape: actions.reset,
  };
  on("keydown", (event) => {
    const action = keys[event.key] ?? keys[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}
