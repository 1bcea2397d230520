// The address holds the search: #view?name=value, where a value is JSON or plain text.

const TEXTS = ["sql", "upload", "q", "library"];
// What the server has said of the library.
export const info = {};

export function readState() {
  const [view, query] = location.hash.slice(1).split(/\?(.*)/s);
  const state = {};
  for (const [name, text] of new URLSearchParams(query)) {
    try {
      state[name] = TEXTS.includes(name) ? text : JSON.parse(text);
    } catch {
      state[name] = text;
    }
  }
  return { ...state, view: view || "browse" };
}

// A new search keeps the filters. It names its library, since its ids mean other pictures in any other.
export function address({ view, ...rest }) {
  const pairs = Object.entries({ filters: readState().filters, library: info.library, ...rest }).filter(([, value]) => value != null);
  const query = new URLSearchParams(pairs.map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]));
  return `#${view}${pairs.length ? `?${query}` : ""}`;
}

// A new search, which Back undoes.
export function go(state) {
  if (location.hash === address(state)) dispatchEvent(new Event("hashchange"));
  else location.hash = address(state);
}

// What a tab remembers of this library, such as each view's last search.
export const recall = (name) => JSON.parse(sessionStorage.getItem(`${info.library} ${name}`));
export const remember = (name, value) => sessionStorage.setItem(`${info.library} ${name}`, JSON.stringify(value));

export async function send(path, body, signal) {
  const posted = body instanceof Blob ? { body } : { body: JSON.stringify({ library: info.library, ...body }), headers: { "Content-Type": "application/json" } };
  let response;
  try {
    response = await fetch(`api/${path}`, body === undefined ? { signal } : { method: "POST", signal, ...posted });
  } catch {
    throw new Error(signal?.aborted ? "You stopped this search." : "The server does not answer. Is regionsql serve still running?");
  }
  if (response.ok) return response;
  if (response.status === 403) throw new Error("The server has restarted. Open the address that it printed.");
  const { error, code, place } = await response.json().catch(() => ({ error: `The server failed with status ${response.status}.` }));
  throw Object.assign(new Error(error), { place, locked: code === "locked" });
}

export const request = async (path, body, signal) => (await send(path, body, signal)).json();
