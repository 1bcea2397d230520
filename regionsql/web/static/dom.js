// Building elements. Text only ever becomes text nodes, so a file name cannot be markup.

const SVG_TAGS = new Set(["svg", "path"]);

export function h(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const rule of Object.entries(value)) element.style.setProperty(...rule);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

export const section = (title, ...children) => h("section", { class: "stack" }, title && h("h2", {}, title), children);
export const row = (...children) => h("div", { class: "row" }, children);
export const hint = (text) => h("p", { class: "hint" }, text);
export const button = (text, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, text);
export const percent = (fraction) => `${100 * fraction}%`;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function boxStyle([xmin, ymin, xmax, ymax]) {
  return { left: percent(xmin), top: percent(ymin), width: percent(xmax - xmin), height: percent(ymax - ymin) };
}

export function notice(title, text, ...actions) {
  return h("div", { class: "notice" }, h("h1", {}, title), h("p", {}, text), actions);
}

// Shades are [colour, share] pairs.
export function shadeStrip(shades) {
  return h("div", { class: "shades" }, shades.map(([color, share]) => h("span", { style: { background: color, "flex-grow": 1000 * share } })));
}
