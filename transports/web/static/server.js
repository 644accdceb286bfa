// Talking to the server. A failure is an Error with the refusal's `code`, and its detail as the message.

const UNREACHABLE = "The server cannot be reached. What you typed is still here: try again.";

export async function call(path, body, options = {}) {
  const headers = { accept: "application/json" };
  if (body) headers["x-csrf"] = document.querySelector("[name=csrf]").value;
  let response, answer;
  try {
    response = await fetch(path, { method: body ? "POST" : "GET", headers, body, ...options });
    answer = await response.json();
  } catch {
    throw new Error(UNREACHABLE);
  }
  if (!response.ok) throw Object.assign(new Error(answer.detail), { code: answer.code });
  return answer;
}

// The server's own rendering of a page. A parsed document runs no script and loads nothing.
export async function fetchPage(address) {
  const response = await fetch(address, { signal: AbortSignal.timeout(30_000) });
  if (!response.ok) throw Object.assign(new Error(response.statusText), { status: response.status });
  return new DOMParser().parseFromString(await response.text(), "text/html");
}
