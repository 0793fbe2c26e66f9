"use strict";

// Children are nodes or plain text, so users' names never pass through markup.

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const embedded = (id) => JSON.parse(document.getElementById(id).textContent);

function fromBase64(text) {
  const binary = atob(text);
  return new Blob([new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index))]);
}

/** Undoes `packed` in markup.py. */
const unpacked = (text) => new Response(fromBase64(text).stream().pipeThrough(new DecompressionStream("gzip")));
