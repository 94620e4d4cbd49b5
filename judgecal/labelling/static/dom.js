export const $ = (id) => document.getElementById(id);

// A text goes in through textContent, so it can never become markup.
export function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export function isOn(id) {
  return $(id).ariaPressed === "true";
}

export function toggle(id) {
  $(id).ariaPressed = String(!isOn(id));
}
