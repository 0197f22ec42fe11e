// Small things that the tasks share. Text from users or the service only ever goes in as text.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const png = (base64) => `data:image/png;base64,${base64}`;

export function showPictures(panel, pictures) {
  for (const image of panel.querySelectorAll("[data-picture]")) {
    const picture = pictures[image.dataset.picture];
    image.closest("figure").hidden = !picture;
    if (picture) image.src = png(picture);
  }
}

export function showVerdict(panel, good, headline, detail) {
  const verdict = panel.querySelector(".verdict");
  verdict.className = `verdict ${good ? "good" : "bad"}`;
  verdict.querySelector("b").textContent = headline;
  verdict.querySelector("span").textContent = detail;
}

/** Far past what any data set can measure, the exact figure would only mislead. */
export function odds(chance) {
  if (chance < 1e-12) return "under 1 in a trillion";
  if (chance > 0.1) return `${Math.round(100 * chance)}%`;
  return `1 in ${Number((1 / chance).toPrecision(2)).toLocaleString("en")}`;
}

/** Returns a function that asks and then shows. A failure hides the old result, and an overtaken answer is dropped. */
export function refresher(panel, ask, show) {
  const [output, result, problem] = [".output", ".result", ".problem"].map((name) => panel.querySelector(name));
  let latest;
  return async () => {
    output.ariaBusy = "true";
    const mine = (latest = Promise.allSettled([ask()]));
    const [{ value, reason }] = await mine;
    if (mine !== latest) return;
    output.ariaBusy = "false";
    problem.textContent = reason?.message ?? "";
    result.hidden = Boolean(reason);
    if (!reason) show(value);
  };
}
