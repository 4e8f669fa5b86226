// This module has the small helpers that every tab uses. None of them inserts text as HTML.

export const $ = (id) => document.getElementById(id);
export const unpack = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
export const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const withoutEnding = (fileName) => fileName.replace(/\.\w+$/, "");

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Fills a menu. If there is a `blank` text, it stands first, for the choice of nothing.
export function fillChoices(select, names, blank) {
  const options = names.map((name) => new Option(name, name));
  if (blank !== undefined) options.unshift(new Option(blank, ""));
  const isSame = (option, index) => option.isEqualNode(select.options[index]);
  // Filling a menu again would close it in front of the user.
  if (options.length !== select.length || !options.every(isSame)) select.replaceChildren(...options);
}

// Lets a button open the hidden input that chooses a file, and calls `receive` with that file.
export function chooseFileWith(button, input, receive) {
  button.onclick = () => input.click();
  input.onchange = () => {
    if (input.files.length) receive(input.files[0]);
    input.value = ""; // Otherwise the same file couldn't be chosen again.
  };
}
