// The texts of one screen.
import { $, element, isOn } from "./dom.js";

let sections = [];

export function showTexts(view) {
  sections = view.sections;
  $("marks").hidden = !sections.some((section) => section.marked);
  redrawTexts();
}

export function redrawTexts() {
  if (sections.length) $("texts").replaceChildren(...sections.map(drawSection));
}

export function showEnd(view) {
  sections = [];
  const hint = element("p", "Go back, or open the list, to look at any label again.");
  $("texts").replaceChildren(element("h1", isOn("review") ? reviewEnd(view) : end(view)), hint);
}

function end({ done, total }) {
  if (done === total) return "All done. Every label is saved.";
  return `Your part is done. Another person is needed for the other ${total - done}.`;
}

function reviewEnd({ total }) {
  return total ? "Every dispute is settled." : "Annotators do not disagree on any row.";
}

function drawSection({ name, rendered, plain, marked }) {
  const text = element("div", "", "text");
  // The only markup that the page takes. The server has escaped every text in it.
  text.innerHTML = (isOn("marks") && marked) || (isOn("plain") ? plain : rendered);
  const section = element("section", "", name);
  section.append(element("h2", name, "part"), text);
  return section;
}
