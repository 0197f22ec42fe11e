import { picker } from "./picker.js";
import { task } from "./task.js";
import { ATTACKS, odds, showPictures } from "./view.js";

export default function start(panel, context) {
  const rate = panel.querySelector("[name=fmr]");
  const comparing = task(panel.querySelector(".output"), (error) => [a, b].forEach((eye) => eye.offerSides(error)));
  const refresh = (options) =>
    comparing.run(async (ask) => {
      const files = { a: await a.file(), b: await b.file() };
      if (files.a.size + files.b.size > context.about.max_request_bytes - 4000) {
        throw new Error(`${files.a.name} and ${files.b.name} are too large to send together.`);
      }
      show(await ask("POST", "workbench/compare", { ...files, a_eye: a.side(), b_eye: b.side(), fmr: rate.value }));
    }, options);
  const [a, b] = [...panel.querySelectorAll("[data-picker]")].map((place, n) => picker(place, context, n, () => refresh()));
  rate.onchange = () => refresh();
  refresh({ quiet: true });

  function show({ comparison, threshold, impostors, qualities, pictures }) {
    const { match, distance, fmr, rotation } = comparison;
    const figures = `Distance ${distance.toFixed(3)}, against a threshold of ${threshold.toFixed(3)}; turned ${rotation.toFixed(1)}°. ` +
      `Chance that different eyes are this close: ${odds(fmr)}.`;
    const notes = qualities.flatMap(({ score, advice, attack }, n) => {
      const which = `The ${n ? "second" : "first"} capture`;
      if (attack) return `${which} looks like ${ATTACKS[attack] ?? attack}; a gallery would refuse it.`;
      return advice.length ? `${which} is poor, at quality ${Math.floor(score)}: ${advice.join("; ")}.` : [];
    });
    const isPoor = qualities.some((quality) => quality.advice.length);
    const [tone, headline] = match ? ["good", "Same eye"] : isPoor ? ["unsure", "No match, but too poor to tell"] : ["bad", "No match"];
    comparing.say(tone, headline, figures, ...notes);
    showPictures(panel, pictures);
    drawChart(impostors, threshold, distance);
    comparing.reveal();
  }

  function drawChart(impostors, threshold, distance) {
    // The service gives the share of impostors within each distance; its slope is their distribution.
    const density = impostors.slice(1).map(([at, share], n) => [at, share - impostors[n][1]]);
    const [peakAt, peak] = density.reduce((best, point) => (point[1] > best[1] ? point : best));
    const across = (at) => Math.min(Math.max(at / impostors.at(-1)[0], 0), 1);
    const outline = density.map(([at, height]) => `${600 * across(at)},${100 - (78 * height) / peak}`);
    panel.querySelector("path").setAttribute("d", `M0,100 ${outline.join(" ")} 600,100Z`);
    panel.querySelector("rect").setAttribute("width", 600 * across(threshold));
    panel.querySelector(".chart .threshold").textContent = `threshold ${threshold.toFixed(3)}`;
    for (const [name, at] of Object.entries({ threshold, strangers: peakAt, pair: distance })) {
      panel.querySelector(`.chart .${name}`).style.setProperty("--at", across(at));
    }
  }
}
