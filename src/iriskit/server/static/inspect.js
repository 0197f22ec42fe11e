import { call } from "./api.js";
import { picker } from "./picker.js";
import { element, refresher, showPictures } from "./view.js";

export default function start(panel, samples) {
  const refresh = refresher(panel, () => call("POST", "workbench/inspect", { image: eye.file }), show);
  const eye = picker(panel.querySelector("[data-picker]"), samples, 0, refresh);
  refresh();

  function show({ quality, pictures }) {
    showPictures(panel, pictures);
    panel.querySelector(".score b").textContent = Math.floor(quality.score);
    panel.querySelector("meter").value = quality.score;
    const advice = panel.querySelector(".advice");
    advice.textContent = quality.advice.join("; ") || "good enough to enrol";
    advice.className = `advice ${quality.advice.length ? "bad" : "good"}`;
    const rows = Object.entries(quality.measures).filter(([, value]) => value !== null);
    panel.querySelector(".measures").replaceChildren(
      ...rows.flatMap(([name, value]) => {
        const flagged = quality.flagged.includes(name);
        const shown = `${flagged ? "⚑ " : ""}${Number(value.toPrecision(3))}`;
        const style = flagged ? { className: "bad", title: "Past its threshold" } : {};
        return [element("dt", {}, name.replaceAll("_", " ")), element("dd", style, shown)];
      }),
    );
  }
}
