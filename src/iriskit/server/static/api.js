// Calls to the service. The token lives in this tab alone.

const STALL_SECONDS = 30;

export const setToken = (token) => sessionStorage.setItem("token", token);
export const hasToken = () => Boolean(sessionStorage.getItem("token"));

/** Fires "refused" when the service does not take the token. */
export const session = new EventTarget();

/**
 * Returns the answer's JSON or file. A failure is an Error with the service's message, and the rest of its answer.
 * `fields` go in the form of a POST, and otherwise in the query. Empty ones are left out.
 */
export async function call(method, path, fields = {}, { signal, seconds = STALL_SECONDS } = {}) {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined && value !== "");
  const body = method === "POST" ? new FormData() : undefined;
  for (const [name, value] of body ? given : []) body.append(name, value);
  const url = body || !given.length ? path : `${path}?${new URLSearchParams(given)}`;
  const token = sessionStorage.getItem("token");
  if (!/^[ -~]+$/.test(token ?? "")) {
    throw refused("A token has only plain letters, digits and signs. Was it changed when it was copied?");
  }
  const stall = new AbortController();
  const timer = setTimeout(() => stall.abort(), 1000 * seconds);
  let response, content;
  try {
    const headers = { Authorization: `Bearer ${token}` };
    response = await fetch(url, { method, body, headers, signal: AbortSignal.any([stall.signal, signal ?? []].flat()) });
    if (response.status === 204) return {};
    content = await (response.headers.get("Content-Type") === "application/json" ? response.json() : response.blob());
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new Error(stall.signal.aborted ? `The service gave no answer in ${seconds} seconds.` : "The service does not answer.");
  } finally {
    clearTimeout(timer);
  }
  if (response.ok) return content;
  if (response.status === 401) throw refused("That is not the token, or it was changed or revoked.");
  const facts = content instanceof Blob ? { error: `The service failed, with status ${response.status}.` } : content;
  throw Object.assign(new Error(facts.error), facts);
}

function refused(message) {
  sessionStorage.removeItem("token");
  session.dispatchEvent(new CustomEvent("refused", { detail: message }));
  return Object.assign(new Error(message), { signedOut: true });
}
