import { picker } from "./picker.js";
import { task } from "./task.js";
import { ATTACKS, element, sentence, showPictures } from "./view.js";

const BETTER = { higher: "Higher is better", lower: "Lower is better", middle: "The middle is best" };

export default function start(panel, context) {
  const { about } = context;
  const inspecting = task(panel.querySelector(".output"), (error) => eye.offerSides(error));
  const refresh = (options) =>
    inspecting.run(async (ask) => show(await ask("POST", "workbench/inspect", { image: await eye.file(), eye: eye.side() })), options);
  const eye = picker(panel.querySelector("[data-picker]"), context, 0, () => refresh());
  panel.querySelector(".scale").textContent =
    `Enrolment takes ${about.least_score} or more. From ${about.good_score}, a capture is expected to match.`;
  refresh({ quiet: true });

  function show({ quality, refusal, pictures }) {
    const { score, advice, attack, measures, flagged } = quality;
    const change = advice.length ? `To improve it: ${advice.join("; ")}.` : "";
    if (attack) inspecting.say("bad", "Would be refused as an attack", `It looks like ${ATTACKS[attack] ?? attack}.`);
    else if (refusal) inspecting.say("bad", "Would not be enrolled", sentence(refusal));
    else if (change) inspecting.say("unsure", "Would be enrolled, but only just", change);
    else inspecting.say("good", "Would be enrolled", "The capture is good enough to enrol.");
    showPictures(panel, pictures);
    panel.querySelector(".score b").textContent = Math.floor(score);
    panel.querySelector("meter").value = score;
    const known = Object.entries(measures).filter(([, value]) => value !== null);
    panel.querySelector(".measures").replaceChildren(...known.map(([name, value]) => measure(name, value, flagged.includes(name))));
    inspecting.reveal();
  }

  function measure(name, value, isOutside) {
    const { unit, meaning, better, threshold } = about.measures[name];
    const inUnit = (number) => `${Number(number.toPrecision(3))}${unit === "%" ? "" : " "}${unit}`;
    const limits = ["at least", "at most"].flatMap((words, end) => (threshold[end] === null ? [] : `${words} ${inUnit(threshold[end])}`));
    const limit = limits.length ? `The guideline is ${limits.join(" and ")}.` : "It has no limit.";
    const note = isOutside ? element("small", {}, "outside the guideline") : "";
    const summary = element("summary", {}, element("span", {}, name.replaceAll("_", " ")), note, inUnit(value));
    return element("details", {}, summary, element("p", {}, `${sentence(meaning)} ${BETTER[better]}. ${limit}`));
  }
}
