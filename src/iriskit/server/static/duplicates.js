// Reviewing the people who seem to be enrolled twice, one pair at a time.
import { button, element, picture, shown } from "./view.js";

const SEARCH_SECONDS = 3600; // every pair of a large gallery

export function duplicates(panel, desk, change) {
  const result = panel.querySelector(".result");

  /** `done` is what became of the last pair. */
  async function review(ask, [pair, ...rest], done) {
    if (!pair) return desk.say("good", done ? "No more duplicates to review" : "No duplicates", done);
    const decide = (path, fields, outcome, question) => () =>
      (!question || confirm(question)) &&
      change(async (again) => {
        await again("POST", path, fields);
        // A merge changes who the remaining pairs are.
        await review(again, question ? await find(again) : rest, outcome);
      });
    const { first, second } = pair;
    const merge = (subject, into) =>
      button(`Same person: keep ${shown(into)}`, decide("subjects/merge", { subject, into }, `Merged ${subject} into ${into}.`, `Merge ${subject} into ${into}? This cannot be undone.`));
    const choices = [
      merge(second, first),
      merge(first, second),
      button("Not the same person", decide("distinct", { first, second }, `Recorded that ${first} is not ${second}.`)),
      button("Decide later", () => desk.run((again) => review(again, rest, "Left one for later."))),
    ];
    result.replaceChildren(await sideBySide(ask, pair), element("div", { className: "choices" }, ...choices));
    const left = `Distance ${pair.distance.toFixed(3)}. ${rest.length} more to review.`;
    desk.say("unsure", `Is ${shown(second)} the same person as ${shown(first)}?`, left, done);
    desk.reveal();
  }

  const find = async (ask) => (await ask("GET", "duplicates", {}, { seconds: SEARCH_SECONDS })).duplicates;
  panel.querySelector("[name=duplicates]").onclick = () => desk.run(async (ask) => review(ask, await find(ask)));
}

/** Returns the two eyes of a pair. `presented` is the file of a second eye that was not stored. */
export async function sideBySide(ask, pair, presented) {
  const figures = [];
  for (const which of ["first", "second"]) {
    const caption = `${shown(pair[which])}, ${pair[`${which}_eye`] ?? "unlabelled"} eye`;
    const number = pair[`${which}_capture`];
    const missing = (error) => (error.type === "UnknownSubjectError" ? undefined : Promise.reject(error));
    const blob = number ? await ask("GET", `captures/${number}/image`).catch(missing) : presented;
    const frame = element("div", { className: "frame" }, blob ? picture(blob, caption) : "No image was kept.");
    figures.push(element("figure", { className: "card" }, element("figcaption", {}, caption), frame));
  }
  return element("div", { className: "halves" }, ...figures);
}
