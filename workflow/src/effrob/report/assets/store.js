"use strict";

/**
 * A page's state. Events call `update`, and `render` makes the page agree with the state.
 * Nothing else remembers a choice, and nothing reads one back from the page.
 */
class Store {
  #inputs = new Map();

  constructor(state, render) {
    this.state = { ...state, printing: false };
    this.render = render;
    addEventListener("beforeprint", () => this.update({ printing: true }));
    addEventListener("afterprint", () => this.update({ printing: false }));
  }

  update(changes) {
    this.state = { ...this.state, ...changes };
    document.body.classList.toggle("printing", this.state.printing);
    this.render(this.state);
  }

  /** Draw a part of the page, unless its inputs are those that it was last drawn from. */
  redraw(part, inputs, draw) {
    if (this.#inputs.get(part)?.every((input, index) => input === inputs[index])) return;
    this.#inputs.set(part, inputs);
    draw();
  }
}
