// This module gives the texts of the page in the tab's language. {0} stands for the first value.
// Their English is in texts.json, and the server translates it with the catalogue of the whole package.

// Without a language, the server answers in the one that the studio was started in.
async function fetchTexts(lang) {
  const response = await fetch(`texts.json?lang=${lang}`);
  return response.json();
}

// A tab keeps its own choice when it is reloaded. A new tab starts with the last choice of any tab.
const chosenLanguage = sessionStorage.language ?? localStorage.language;
const browserLanguage = navigator.language.startsWith("zh") ? "zh" : "";
let current = await fetchTexts(chosenLanguage?.slice(0, 2) ?? browserLanguage);
sessionStorage.language = current.language;

export const language = () => current.language;

export async function switchLanguage() {
  try {
    current = await fetchTexts(language() === "en" ? "zh" : "en");
  } catch {
    throw new Error(say("offline"));
  }
  sessionStorage.language = localStorage.language = language();
}

export function say(key, ...values) {
  return current.texts[key].replace(/\{(\d)\}/g, (_, index) => values[index]);
}

export function translate() {
  for (const node of document.querySelectorAll("[data-text]")) node.textContent = say(node.dataset.text);
  for (const node of document.querySelectorAll("[data-label]")) node.setAttribute("aria-label", say(node.dataset.label));
}
