// Small things that the tasks share. Text from users or the service only ever goes in as text.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The second click of a double click does nothing. */
export const button = (label, action, properties = {}) =>
  element("button", { type: "button", onclick: (event) => event.detail < 2 && action(), ...properties }, label);

export const row = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, ...[cell].flat())));

export const fromTemplate = (id) => document.getElementById(id).content.cloneNode(true);

export const png = (base64) => `data:image/png;base64,${base64}`;

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

export const when = (time) => (time ? new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "");

/** A name as it is typed here: without stray spaces, which would make a second person who looks the same. */
export const tidy = (name) => name.trim().replace(/\s+/g, " ");

/** A name that came in some other way may have them, and must not look like another's. */
export const shown = (name) => (name === tidy(name) ? name : `“${name.replace(/\s/g, "␣")}”`);

export function showPictures(panel, pictures) {
  for (const image of panel.querySelectorAll("[data-picture]")) {
    const picture = pictures[image.dataset.picture];
    image.closest("figure").hidden = !picture;
    if (picture) image.src = png(picture);
  }
}

/** Returns an <img> of a file, whose address is given up once it has loaded. */
export function picture(blob, alt) {
  const src = URL.createObjectURL(blob);
  const release = () => URL.revokeObjectURL(src);
  return element("img", { src, alt, onload: release, onerror: release });
}

/** Far past what any data set can measure, the exact figure would only mislead. */
export function odds(chance) {
  if (chance < 1e-12) return "under 1 in a trillion";
  if (chance > 0.1) return `${Math.round(100 * chance)}%`;
  return `1 in ${Number((1 / chance).toPrecision(2)).toLocaleString("en")}`;
}

export const ATTACKS = { print: "a printed picture", screen: "a picture on a screen", lens: "a patterned contact lens" };

/** Attributes are typed one to a line, as "name: value". */
export function parseAttributes(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  const pairs = lines.map((line) => line.match(/^([^:]*[^:\s])\s*:(.*\S.*)$/)?.slice(1).map(tidy));
  const wrong = pairs.findIndex((pair, place) => !pair || pairs.findIndex((other) => other?.[0] === pair[0]) < place);
  if (wrong >= 0) throw Object.assign(new Error(`“${lines[wrong]}”: write each detail once, as “born: 1990-04-03”.`), { type: "input" });
  return Object.fromEntries(pairs);
}

export const attributeLines = (attributes) => Object.entries(attributes).map(([name, value]) => `${name}: ${value}`);
