// A station's work: enrolling, verifying and identifying. A supervisor gets the registry beside it.
import { duplicates, sideBySide } from "./duplicates.js";
import { people } from "./people.js";
import { picker } from "./picker.js";
import { task } from "./task.js";
import { ATTACKS, button, odds, parseAttributes, sentence, shown, tidy } from "./view.js";

export default function start(panel, context) {
  const [form, twoFiles, extra] = ["#enrol", "[name=two-files]", ".result"].map((name) => panel.querySelector(name));
  const desk = task(panel.querySelector(".output"), explain);
  const places = [...panel.querySelectorAll("[data-picker]")];
  const [eye, rightEye] = places.map((place, n) => picker(place, context, 2 * n, desk.clear));
  const isSupervisor = ["supervisor", "administrator"].includes(context.caller.role);
  /** Makes a change to the gallery. Nothing else can be asked until its answer has come. */
  const change = async (work) => {
    await desk.run(work, { lock: panel.querySelectorAll(".controls, #registry, .result") });
    await list?.refresh();
  };
  const list = isSupervisor ? people(panel, desk, change) : undefined;
  if (isSupervisor) duplicates(panel, desk, change);
  panel.querySelector("#registry").hidden = !isSupervisor;
  panel.querySelector(".station-note").hidden = isSupervisor;
  let enrolling = false; // or verifying, or identifying

  const files = async () =>
    twoFiles.checked ? { left: await eye.file(), right: await rightEye.file() } : { image: await eye.file() };
  const claim = async () => ({ subject: tidy(form.subject.value), eye: twoFiles.checked ? "" : form.eye.value, ...(await files()) });

  twoFiles.onchange = () => {
    places[1].hidden = !twoFiles.checked;
    form.eye.disabled = twoFiles.checked;
    places[0].querySelector("legend").textContent = twoFiles.checked ? "Left eye" : "Eye";
    desk.clear();
  };
  form.oninput = () => extra.childElementCount && desk.clear(); // an offer to override was for the name as it was

  panel.querySelector("[name=identify]").onclick = () =>
    desk.run(async (ask) => {
      enrolling = false;
      const [best, ...others] = (await ask("POST", "identify", await files())).candidates;
      if (!best) return desk.say("bad", "A stranger", "Nobody in the gallery has this eye.");
      const also = others.length && `Also matches ${others.map((other) => shown(other.subject)).join(", ")}.`;
      desk.say("good", shown(best.subject), `Distance ${best.distance.toFixed(3)}. Chance for a stranger: ${odds(best.fpir)}.`, also);
    });

  form.verify.onclick = () =>
    form.reportValidity() &&
    desk.run(async (ask) => {
      enrolling = false;
      const fields = await claim();
      const { match, fmr } = await ask("POST", "verify", fields);
      const headline = `${match ? "This is" : "This is not"} ${fields.subject}`;
      desk.say(match ? "good" : "bad", headline, `Chance that someone else comes this close: ${odds(fmr)}.`);
    });

  form.enrol.onclick = (event) => event.detail < 2; // the second click of a double click does not submit
  form.onsubmit = (event) => {
    event.preventDefault();
    change(enrol);
  };

  async function enrol(ask) {
    enrolling = true;
    const fields = { ...(await claim()), attributes: JSON.stringify(parseAttributes(form.details.value)) };
    try {
      const { subject, eye: side, added, new_eye: isNew } = await ask("POST", "enroll", fields);
      const what = side === "both" ? "Enrolled both eyes." : "Enrolled.";
      const note = isNew && "They were enrolled before, and this is a new eye. If this is someone else, call a supervisor.";
      desk.say(isNew ? "unsure" : "good", shown(subject), added ? what : "Has this capture already.", note);
    } catch (error) {
      if (error.duplicates && isSupervisor) await offerDecision(ask, error.duplicates[0], fields);
      throw error;
    }
  }

  async function offerDecision(ask, pair, fields) {
    const overrule = () =>
      change(async (again) => {
        await again("POST", "distinct", { first: pair.first, second: pair.second });
        await enrol(again);
      });
    const presented = fields.image ?? fields[pair.second_eye];
    extra.replaceChildren(await sideBySide(ask, pair, presented), button("Not the same person: enrol", overrule));
    desk.reveal();
  }

  /** Shows a refusal as what it is. */
  function explain({ type, kind, advice, duplicates: pairs, message }) {
    const stored = enrolling && "Nothing was stored.";
    if (kind) {
      desk.say("bad", "Refused as an attack", `This looks like ${ATTACKS[kind] ?? kind}, not a bare, live eye.`, stored);
    } else if (type === "PoorCaptureError") {
      const warning = stored || "This does not mean that they are a stranger. Do not enrol them again.";
      desk.say("unsure", enrolling ? "Too poor to enrol" : "Too poor to tell", `Capture again. ${sentence(advice.join("; "))}`, warning);
    } else if (pairs) {
      const next = !isSupervisor && "If they are someone else, a supervisor can say so.";
      desk.say("bad", `Already enrolled as ${shown(pairs[0].first)}`, sentence(message), stored, next);
    }
    return Boolean(kind || pairs || type === "PoorCaptureError");
  }
}
