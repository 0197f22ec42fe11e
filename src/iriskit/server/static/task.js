// The one way to ask the service for something that the page shows, so that no answer is ever stale or out of sight.
import { call } from "./api.js";
import { element } from "./view.js";

/**
 * Manages an `.output`: its `.answer` holds the progress, the problem and the verdict, and its `.result` the rest.
 * `onProblem` may show a refusal in its own way, and then returns true.
 */
export function task(output, onProblem = () => false) {
  const [answer, working, problem, verdict] = [".answer", ".working", ".problem", ".verdict"].map((name) =>
    output.querySelector(name),
  );
  const result = output.querySelector(".result") ?? element("div");
  let current = new AbortController();

  /** Ends any request that is under way, and takes away all that was shown. */
  function clear() {
    current.abort();
    current = new AbortController();
    output.ariaBusy = "false";
    working.hidden = result.hidden = true;
    problem.textContent = "";
    verdict.replaceChildren();
  }

  /**
   * Runs `work(ask)`, where `ask` is `call` for this run alone. Once overtaken, it throws and the work ends there.
   * A change cannot be called back, so the controls in `lock` wait for its answer.
   */
  async function run(work, { lock = [], quiet = false } = {}) {
    clear();
    const { signal } = current;
    const ask = async (method, path, fields, options) => {
      const content = await call(method, path, fields, { ...options, signal });
      signal.throwIfAborted();
      return content;
    };
    const focused = document.activeElement;
    output.ariaBusy = "true";
    working.hidden = false;
    for (const control of lock) control.inert = true;
    try {
      await work(ask);
    } catch (error) {
      if (!signal.aborted && !error.signedOut && !onProblem(error)) {
        const unsure = lock.length && !error.type ? " The change may or may not have been made." : "";
        problem.textContent = error.message + unsure;
      }
    }
    for (const control of lock) control.inert = false;
    if (signal.aborted) return;
    if (lock.length && document.activeElement === document.body) focused.focus({ preventScroll: true });
    output.ariaBusy = "false";
    working.hidden = true;
    if (quiet) return;
    // A question comes with its pictures and buttons, which do not stay in view as the answer does.
    if (!result.hidden && result.querySelector("button")) result.scrollIntoView({ block: "nearest" });
    answer.scrollIntoView({ block: "nearest" });
  }

  /** `tone` is "good", "bad" or "unsure". */
  function say(tone, headline, ...details) {
    const lines = details.filter(Boolean).map((detail) => element("p", {}, detail));
    verdict.replaceChildren(element("b", { className: tone }, headline), ...lines);
  }

  return { run, clear, say, reveal: () => (result.hidden = false) };
}
