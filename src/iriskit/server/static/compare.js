import { call } from "./api.js";
import { picker } from "./picker.js";
import { odds, refresher, showPictures, showVerdict } from "./view.js";

export default function start(panel, samples) {
  const rate = panel.querySelector("select");
  const ask = () => call("POST", "workbench/compare", { a: a.file, b: b.file, fmr: rate.value });
  const refresh = (rate.onchange = refresher(panel, ask, show));
  const [a, b] = [...panel.querySelectorAll("[data-picker]")].map((place, n) => picker(place, samples, n, refresh));
  refresh();

  function show({ comparison, threshold, impostors, pictures }) {
    const { match, distance, fmr, rotation } = comparison;
    const detail = `Distance ${distance.toFixed(3)}, turned ${rotation.toFixed(1)}°. ` +
      `Chance that different eyes are this close: ${odds(fmr)}.`;
    showVerdict(panel, match, match ? "Same eye" : "No match", detail);
    showPictures(panel, pictures);

    // The service gives the share of impostors within each distance; its slope is their distribution.
    const density = impostors.slice(1).map(([at, share], n) => [at, share - impostors[n][1]]);
    const [peakAt, peak] = density.reduce((best, point) => (point[1] > best[1] ? point : best));
    const across = (at) => Math.min(Math.max(at / impostors.at(-1)[0], 0), 1);
    const outline = density.map(([at, height]) => `${600 * across(at)},${100 - (78 * height) / peak}`);
    panel.querySelector("path").setAttribute("d", `M0,100 ${outline.join(" ")} 600,100Z`);
    panel.querySelector("rect").setAttribute("width", 600 * across(threshold));
    for (const [name, at] of Object.entries({ threshold, strangers: peakAt, pair: distance })) {
      panel.querySelector(`.chart .${name}`).style.setProperty("--at", across(at));
    }
  }
}
