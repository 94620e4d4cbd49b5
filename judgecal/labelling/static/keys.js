// Keyboard shortcuts.
import { activate, activeBox, boxes } from "./questions.js";
import { $ } from "./dom.js";
import { submitLabel } from "./actions.js";

const BUTTONS = {
  ArrowLeft: "back",
  ArrowRight: "forward",
  o: "next",
  l: "pick",
  m: "plain",
  d: "marks",
  v: "review",
  a: "who",
};
const STARTS_A_NUMBER = /^[\d.,-]$/;

function press(button) {
  if (!button.hidden) button.click();
}

function fieldAction(event, box) {
  const leave = () => event.target.blur();
  if (event.key === "Escape") {
    if (event.target === box.typed) box.typed.value = "";
    return leave;
  }
  if (event.key !== "Enter" || event.shiftKey) return null;
  if (event.target === box.note || !box.typed.value.trim()) return leave;
  return () => submitLabel(box, box.typed.value);
}

function boxAction(key, box) {
  const label = box.labelFor(key);
  if (label) return () => submitLabel(box, label);
  return {
    s: () => press(box.part("skip")),
    c: () => press(box.part("clear")),
    n: () => box.note.focus(),
    j: () => activate(boxes.indexOf(box) + 1),
    k: () => activate(boxes.indexOf(box) - 1),
    Enter: () => box.typed.focus(),
  }[key];
}

function actionFor(event) {
  const key = event.key.length > 1 ? event.key : event.key.toLowerCase();
  const box = activeBox();
  if (event.target.matches("#questions :is(input, textarea)")) return fieldAction(event, box);
  if (key === "Enter" && event.target.closest("button, summary")) return null;
  if (key in BUTTONS) return () => press($(BUTTONS[key]));
  if (key === "r") return () => $("rubric").toggleAttribute("open");
  if (box?.question.typed && STARTS_A_NUMBER.test(key)) {
    box.typed.focus(); // The key then goes into the field.
    return null;
  }
  return box && boxAction(key, box);
}

export function onKey(event) {
  if ($("work").hidden || $("list").open || event.isComposing) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
}
