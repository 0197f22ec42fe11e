// The list of people, which follows what other clients do.
import { call } from "./api.js";
import { person } from "./person.js";
import { attributeLines, button, row, shown } from "./view.js";

const PAGE = 25;
const FOLLOW_MILLISECONDS = 2000;

export function people(panel, desk, change) {
  const card = panel.querySelector("#people");
  const [search, earlier, later] = ["search", "earlier", "later"].map((name) => card.querySelector(`[name=${name}]`));
  const [count, note] = [".total", ".note"].map((name) => card.querySelector(name));
  const details = person(panel.querySelector("#person"), desk, change);
  let offset = 0;
  let words = "";
  let listed;
  let asking;

  async function refresh({ ifChanged = false } = {}) {
    asking?.abort();
    const { signal } = (asking = new AbortController());
    const ask = (fields) => call("GET", "subjects", fields, { signal });
    try {
      // A search goes into the audit trail, so it is repeated only when the gallery's size has changed.
      if (!(ifChanged && words && (await ask({ limit: 1 })).total === listed?.total)) {
        const answer = await ask({ offset, limit: PAGE + 1, search: words });
        signal.throwIfAborted();
        if (offset && !answer.subjects.length) return turn(-PAGE);
        // Drawing the same rows again would take the keyboard's focus off them.
        if (JSON.stringify(answer) !== JSON.stringify(listed)) draw((listed = answer));
      }
      await details.refresh(signal);
    } catch (error) {
      if (!signal.aborted) draw((listed = undefined), error.message);
    }
    if (!signal.aborted) asking = undefined;
  }

  function draw({ total, subjects } = { subjects: [] }, message = "") {
    count.textContent = total === 0 ? "nobody is enrolled yet" : (total?.toLocaleString("en") ?? "");
    note.textContent = message || (words && total && !subjects.length ? "Nobody has all of those words, whole." : "");
    card.querySelector("table").hidden = !subjects.length;
    card.querySelector("tbody").replaceChildren(...subjects.slice(0, PAGE).map(line));
    card.querySelector("nav").hidden = !offset && subjects.length <= PAGE;
    earlier.disabled = offset === 0;
    later.disabled = subjects.length <= PAGE;
  }

  function line({ name, attributes, ...counts }) {
    const captures = Object.entries(counts).filter(([, number]) => number).map(([side, number]) => `${number} ${side}`);
    const open = button("Open", () => details.open(name), { ariaLabel: `Open ${name}` });
    const remove = button("Remove", () => details.remove(name), { ariaLabel: `Remove ${name}` });
    return row(shown(name), attributeLines(attributes).join("; "), captures.join(", "), [open, " ", remove]);
  }

  function turn(step) {
    offset = Math.max(offset + step, 0);
    listed = undefined;
    return refresh();
  }

  earlier.onclick = () => turn(-PAGE);
  later.onclick = () => turn(PAGE);
  search.form.onsubmit = (event) => {
    event.preventDefault();
    words = search.value.trim();
    draw(undefined, "Searching…");
    turn(-offset);
  };
  setInterval(() => asking || document.hidden || !card.checkVisibility() || refresh({ ifChanged: true }), FOLLOW_MILLISECONDS);
  refresh();
  return { refresh };
}
