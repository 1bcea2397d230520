// The address holds the search: #view?name=value, where a value is JSON or plain text.

export function readState() {
  const [view, query] = location.hash.slice(1).split(/\?(.*)/s);
  const state = {};
  for (const [name, text] of new URLSearchParams(query)) {
    try {
      state[name] = name === "sql" || name === "upload" ? text : JSON.parse(text);
    } catch {
      state[name] = text;
    }
  }
  return { ...state, view: view || "browse" };
}

export function address({ view, ...rest }) {
  const pairs = Object.entries(rest).filter(([, value]) => value != null);
  const query = new URLSearchParams(pairs.map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]));
  return `#${view}${pairs.length ? `?${query}` : ""}`;
}

// A new search, which Back undoes.
export function go(state) {
  if (location.hash === address(state)) dispatchEvent(new Event("hashchange"));
  else location.hash = address(state);
}

export async function request(path, body, signal) {
  let response;
  try {
    const payload = body instanceof Blob ? body : JSON.stringify(body);
    response = await fetch(`api/${path}`, body === undefined ? { signal } : { method: "POST", body: payload, signal });
  } catch {
    throw new Error("The server does not answer. Is regionsql serve still running?");
  }
  if (response.status === 403) throw new Error("The server has restarted. Open the address that it printed.");
  const reply = await response.json().catch(() => ({ error: `The server failed with status ${response.status}.` }));
  if (reply.error) throw Object.assign(new Error(reply.error), { locked: response.status === 503 && /locked/.test(reply.error) });
  return reply;
}
