// Calls to the service. The token lives in this tab alone.

export const setToken = (token) => sessionStorage.setItem("token", token);
export const hasToken = () => Boolean(sessionStorage.getItem("token"));

/** Returns the answer's JSON or file, or throws an Error with the service's message. */
export async function call(method, path, fields) {
  const body = fields && new FormData();
  for (const [name, value] of Object.entries(fields ?? {})) body.append(name, value);
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const response = await fetch(path, { method, body, headers }).catch(() => {
    throw new Error("The service does not answer.");
  });
  const isJson = response.headers.get("Content-Type") === "application/json";
  if (response.ok) return isJson ? response.json() : response.blob();
  const message = isJson ? (await response.json()).error : response.statusText;
  throw Object.assign(new Error(message), { status: response.status });
}
