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
// For reading. A region of a raster may be far less than a hundredth of its tile.
export const shareText = (share) => `${share < 0.01 ? Number((100 * share).toPrecision(1)) : Math.round(100 * share)}%`;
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

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const announce = (text) => (document.querySelector("#status").textContent = text);
// With these held, a key is the browser's, as Alt+Left is.
export const isShortcut = (event) => event.altKey || event.ctrlKey || event.metaKey;

export function copyButton(label, text) {
  return button(label, async ({ target }) => {
    await navigator.clipboard.writeText(text());
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = label), 1500);
  });
}

// Draw anew, and put the focus back on the control of the same name, or else near where it was.
export function keepingFocus(container, draw) {
  const controls = () => [...container.querySelectorAll("a, button, input, select, textarea, summary, [tabindex]")].filter((each) => !each.disabled);
  const nameOf = (element) => element.getAttribute("aria-label") ?? element.textContent;
  const before = document.activeElement, place = controls().indexOf(before), hadFocus = container.contains(before);
  draw();
  if (!hadFocus || document.activeElement === before) return;
  const after = controls();
  (after.find((each) => nameOf(each) === nameOf(before)) ?? after[Math.min(place, after.length - 1)] ?? container).focus({ preventScroll: true });
}
