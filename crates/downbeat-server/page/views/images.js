// Images that go with a prompt: pasted, dropped or picked. They are held in memory until it is sent.

import { h } from "../lib/dom.js";
import { iconButton } from "./parts.js";

/** @typedef {import("../state/drafts.js").Draft} Draft */

/** The daemon's limit. It is checked here too, so that a huge file is never read. */
const MOST_MIB = 24;
const THUMBNAIL_PX = 72;

/**
 * The props of a prompt's field.
 * @param {Draft} typed
 */
export function takingImages(typed) {
  /** @type {(event: Event, data: DataTransfer | null) => void} */
  const take = (event, data) => {
    // Text that is copied from a spreadsheet comes with a picture of itself.
    if (!data?.files.length || (data.types.includes("text/html") && data.getData("text/plain"))) return;
    event.preventDefault();
    add(typed, [...data.files]);
  };
  return {
    onpaste: (/** @type {ClipboardEvent} */ event) => take(event, event.clipboardData),
    ondrop: (/** @type {DragEvent} */ event) => take(event, event.dataTransfer),
  };
}

/** @param {Draft} typed */
export function imageButton(typed) {
  return iconButton("image", "Attach an image", () => {
    const picker = Object.assign(document.createElement("input"), { type: "file", accept: "image/*", multiple: true });
    picker.onchange = () => add(typed, [...(picker.files ?? [])]);
    picker.click();
  });
}

/** @param {Draft} typed */
export function imageList(typed) {
  const items = typed.images.map((image, place) => h("li", { key: `${place} ${image.size} ${image.lastModified}` },
    h("canvas", { width: THUMBNAIL_PX, height: THUMBNAIL_PX, "aria-hidden": true, mount: (/** @type {HTMLCanvasElement} */ canvas) => paint(canvas, image) }),
    h("span.clip", null, image.name),
    iconButton("cross", `Remove ${image.name}`, () => typed.setImages(typed.images.filter((one) => one !== image))),
  ));
  return items.length > 0 && h("ul.images", { "aria-label": "Images" }, items);
}

/**
 * `images` as a prompt's attachments.
 * @param {File[]} images
 */
export function attachments(images) {
  return Promise.all(images.map((image) => new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ path: image.name, media_type: image.type, encoding: "base64", data: String(reader.result).split(",")[1] });
    reader.onerror = () => reject(new Error(`${image.name} cannot be read any more; attach it again`));
    reader.readAsDataURL(image);
  })));
}

/** @type {(typed: Draft, files: File[]) => void} */
function add(typed, files) {
  const other = files.find(({ type }) => !type.startsWith("image/"));
  const all = [...typed.images, ...files];
  if (other) typed.refuse(`${other.name} is no image. Name its path in the prompt instead.`);
  else if (all.reduce((sum, { size }) => sum + size, 0) > MOST_MIB << 20) typed.refuse(`The images would be over ${MOST_MIB} MiB. Attach fewer or smaller ones.`);
  else typed.setImages(all);
}

/**
 * A canvas, because the content security policy allows no image that the daemon does not serve.
 * @type {(canvas: HTMLCanvasElement, image: File) => Promise<void>}
 */
async function paint(canvas, image) {
  // An agent may read a format that this browser cannot.
  const bitmap = await createImageBitmap(image).catch(() => null);
  if (!bitmap) return;
  const side = Math.min(bitmap.width, bitmap.height);
  canvas.getContext("2d")?.drawImage(bitmap, (bitmap.width - side) / 2, (bitmap.height - side) / 2, side, side, 0, 0, THUMBNAIL_PX, THUMBNAIL_PX);
  bitmap.close();
}
