// This module lets the user choose a table's file, its sheet, and how it is to be read.

import { $, chooseFileWith, fillChoices } from "./common.js";
import { reword } from "./messages.js";
import { readWholeNumber } from "./numbers.js";
import { ask, GoneError, upload } from "./server.js";
import { recall, remember } from "./storage.js";
import { showingTrouble } from "./trouble.js";
import { say } from "./words.js";

const OPTIONS = ["sheet", "encoding", "header", "decimal", "dates"];

// Returns a file and its options as the server takes them. An option that is left empty is detected.
function toForm({ id, options }) {
  const form = { upload: id };
  for (const name of OPTIONS) form[name] = options[name] || null;
  if (form.header !== null) form.header = readWholeNumber(form.header, "header", 0);
  return form;
}

export class TableFile {
  file = null; // It holds the `id` and the `name` of the upload, and the user's `options`.
  table = null; // This is the server's description of it.
  #box;
  #onChange;
  #latestRequest = 0;
  isReading = false;

  // Fills `box` with the controls. `onChange` is called whenever another table has been read.
  constructor(box, buttonText, onChange) {
    this.#box = box;
    this.#onChange = onChange;
    box.append($("table-file-template").content.cloneNode(true));
    const button = box.querySelector("button");
    button.dataset.text = buttonText;
    chooseFileWith(button, box.querySelector("[type=file]"), this.open);
    for (const name of OPTIONS) {
      this.#field(name).onchange = showingTrouble(({ target }) => {
        const options = { ...this.file.options, [name]: target.value };
        return this.#read({ ...this.file, options });
      });
    }
    this.#field("header").onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault(); // Otherwise Enter would start the training, before the table is read again.
      event.target.blur();
    };
    addEventListener("repaint", () => this.#paint());
  }

  get isReadable() {
    return Boolean(this.table?.columns);
  }

  form() {
    return toForm(this.file);
  }

  // Opens a new file. If that fails, the table that was open stays open.
  open = showingTrouble((file) => {
    const uploading = upload(file).then((uploaded) => ({ ...uploaded, options: {} }));
    return this.#read(uploading);
  });

  // Opens the file that was open before the page was reloaded.
  restore = showingTrouble(async () => {
    const file = recall(this.#box.id, null);
    try {
      if (file) await this.#read(file);
    } catch (error) {
      if (error instanceof GoneError) this.close();
      throw error;
    }
  });

  close() {
    this.file = null;
    this.table = null;
    remember(this.#box.id, null);
    this.#paint();
  }

  // The file may still be on its way to the server.
  async #read(comingFile) {
    const request = ++this.#latestRequest;
    this.isReading = true;
    this.#paintNote();
    try {
      const file = await comingFile;
      const table = await ask("table", toForm(file));
      if (request !== this.#latestRequest) return;
      this.file = file;
      this.table = table;
      remember(this.#box.id, file);
      if (table.problem) this.#box.querySelector("details").open = true;
      this.#onChange();
    } finally {
      if (request === this.#latestRequest) this.isReading = false;
      this.#paint();
    }
  }

  #field(name) {
    return this.#box.querySelector(`[name=${name}]`);
  }

  #paintNote() {
    const note = this.#box.querySelector(".note");
    note.classList.toggle("failed", Boolean(this.table?.problem));
    if (this.isReading) note.textContent = say("readingTable");
    else if (this.isReadable) note.textContent = say("tableFacts", this.file.name, this.table.rows.toLocaleString());
    else note.textContent = reword(this.table?.problem ?? "");
  }

  #paint() {
    this.#paintNote();
    const sheets = this.table?.sheets ?? [];
    fillChoices(this.#field("sheet"), sheets, say("automatic"));
    for (const name of OPTIONS) {
      const isUsable = name === "sheet" ? sheets.length > 1 : this.table?.options.includes(name);
      this.#field(name).closest("label").hidden = !isUsable;
      const isBeingTyped = name === "header" && this.#field(name) === document.activeElement;
      if (!isBeingTyped) this.#field(name).value = this.file?.options[name] ?? "";
    }
    this.#box.querySelector("details").hidden = !this.table;
  }
}
