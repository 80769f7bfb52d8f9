/** The lab's HTTP API. Paths are written as in its docs: `get("/api/status")`. */

import { parseJson } from "./json.js";
import { zeroGpuHeaders } from "./zerogpu.js";

/** @typedef {{signal?: AbortSignal, parse?: (text: string) => any}} Options */

export class ApiError extends Error {
  /** @param {string} message @param {{status?: number, remedy?: string, place?: string[]}} [details] */
  constructor(message, details = {}) {
    super(message);
    this.status = details.status ?? 0;
    this.remedy = details.remedy ?? "";
    this.details = details;
  }
}

/** Whether an error only means that the user cancelled, or left the view. @param {unknown} error */
export const isAbort = (error) => error instanceof DOMException && error.name === "AbortError";

/**
 * For requests of which only the newest matters. Each call gives a signal, and aborts the one that it gave before.
 * @param {AbortSignal} leaving aborts them all
 */
export function newestOnly(leaving) {
  let newest = new AbortController();
  return () => {
    newest.abort();
    newest = new AbortController();
    return AbortSignal.any([newest.signal, leaving]);
  };
}

/** @param {string} path @param {Options} [options] */
export const get = (path, options) => call("GET", path, undefined, options);

/** @param {string} path @param {unknown} [body] JSON, or a file to send as it is @param {Options} [options] */
export const post = (path, body = {}, options = {}) => call("POST", path, body, options);

/** @param {string} path @param {Options} [options] */
export const remove = (path, options) => call("DELETE", path, undefined, options);

/**
 * Post, and yield each line of the reply as soon as it arrives. Aborting the signal stops the work on the server.
 * @param {string} path @param {unknown} body @param {Options} [options]
 * @returns {AsyncGenerator<any>}
 */
export async function* stream(path, body, { signal } = {}) {
  const response = await send("POST", path, body, signal);
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { value, done } = await reader.read().catch(unreachable);
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines.filter(Boolean).map(parseJson)) {
      if (typeof line.error === "string") throw new ApiError(line.error, line);
      yield line;
    }
  }
}

/** @param {string} method @param {string} path @param {unknown} body @param {Options} [options] */
async function call(method, path, body, { signal, parse = parseJson } = {}) {
  const response = await send(method, path, body, signal);
  const text = await response.text().catch(unreachable);
  return text ? parse(text) : null;
}

/** @param {string} method @param {string} path @param {unknown} body @param {AbortSignal} [signal] */
async function send(method, path, body, signal) {
  /** @type {RequestInit} */
  const request = { method, signal };
  if (body !== undefined) {
    const isFile = body instanceof Blob;
    request.body = isFile ? body : JSON.stringify(body);
    request.headers = {
      "Content-Type": `application/${isFile ? "octet-stream" : "json"}`,
      ...(await zeroGpuHeaders()),
    };
  }
  const response = await fetch(`.${path}`, request).catch(unreachable);
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({}));
  throw new ApiError(reply.error ?? `The lab answered ${response.status}.`, { ...reply, status: response.status });
}

/** @param {unknown} error @returns {never} */
function unreachable(error) {
  throw isAbort(error)
    ? error
    : new ApiError("The lab does not answer.", { remedy: "Check that it is still running." });
}
