import { call } from "./api.js";
import { picker } from "./picker.js";
import { element, odds, showVerdict } from "./view.js";

const PAGE = 25;

export default function start(panel, samples) {
  const [form, verdict, problem] = ["form", ".verdict", ".problem"].map((name) => panel.querySelector(name));
  const [identify, earlier, later] = ["identify", "earlier", "later"].map((n) => panel.querySelector(`[name=${n}]`));
  const clear = () => showVerdict(panel, true, "", (problem.textContent = ""));
  const eye = picker(panel.querySelector("[data-picker]"), samples, 0, clear);
  let offset = 0;
  attempt(async () => {});

  /** Runs an action, shows its failure, and lists the people as they now are. */
  async function attempt(action) {
    clear();
    try {
      await action();
      await list();
    } catch (error) {
      problem.textContent = error.message;
    }
    if (problem.textContent || verdict.textContent) verdict.scrollIntoView({ block: "nearest" });
  }

  identify.onclick = () =>
    attempt(async () => {
      const [best, ...others] = (await call("POST", "identify", { image: eye.file })).candidates;
      if (!best) return showVerdict(panel, false, "A stranger", "Nobody in the gallery has this eye.");
      const also = others.length ? ` Also matches ${others.map((other) => other.subject).join(", ")}.` : "";
      const detail = `Distance ${best.distance.toFixed(3)}. Chance for a stranger: ${odds(best.fpir)}.${also}`;
      showVerdict(panel, true, best.subject, detail);
    });

  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(async () => {
      const fields = { ...Object.fromEntries(new FormData(form)), image: eye.file };
      const { subject, added } = await call("POST", "enroll", fields);
      showVerdict(panel, true, subject, added ? "Enrolled." : "Has this capture already.");
    });
  };

  earlier.onclick = () => attempt(async () => (offset -= PAGE));
  later.onclick = () => attempt(async () => (offset += PAGE));

  async function list() {
    const { total, subjects } = await call("GET", `subjects?offset=${offset}&limit=${PAGE}`);
    if (offset && !subjects.length) return list((offset -= PAGE));
    panel.querySelector(".total").textContent = total ? total.toLocaleString("en") : "nobody is enrolled yet";
    panel.querySelector("table").hidden = !total;
    panel.querySelector("tbody").replaceChildren(...subjects.map(row));
    panel.querySelector("nav").hidden = total <= PAGE;
    earlier.disabled = offset === 0;
    later.disabled = offset + PAGE >= total;
  }

  function row({ name, ...counts }) {
    const captures = Object.entries(counts).filter(([, count]) => count).map(([side, count]) => `${count} ${side}`);
    const onclick = () =>
      confirm(`Erase ${name} for good?`) &&
      attempt(async () => {
        await call("DELETE", `subjects?${new URLSearchParams({ subject: name })}`);
        showVerdict(panel, true, name, "Removed.");
        verdict.focus(); // the button is about to go
      });
    const remove = element("button", { onclick, ariaLabel: `Remove ${name}` }, "Remove");
    return element("tr", {}, ...[name, captures.join(", "), remove].map((cell) => element("td", {}, cell)));
  }
}
