"use strict";

const root = document.getElementById("accuracy");
const grid = embedded("data");
const store = new Store(FIRST_VIEW, (state) => drawGrid(root, grid, state, state.printing));
listenToGrid(root, (changed) => store.update(changed(store.state)));
store.update({});
