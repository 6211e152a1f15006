// An image from the clipboard becomes a file on the hub's machine, which the message names.

import { post } from "../api.js";
import { h } from "../dom.js";

/** A request has room for little more, and no model sees more. */
const [MOST_BYTES, MOST_PIXELS] = [2_500_000, 2000];
/** Twice the height that it is shown in. */
const THUMBNAIL_PIXELS = 128;

/** Of the images that this tab has attached, by their mentions. @type {Map<string, HTMLCanvasElement>} */
export const thumbnails = new Map();

/**
 * @param {Blob} image
 * @returns {Promise<string>} How a message mentions it.
 */
export async function mentionOf(image) {
  const bytes = new Uint8Array(await (image.size > MOST_BYTES ? await shrunk(image) : image).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  const { path } = await post("/api/images", { base64 });
  const mention = /\s/.test(path) ? `@"${path}"` : `@${path}`;
  // What the browser cannot draw may still be of use to a model.
  const bitmap = await createImageBitmap(image).catch(() => null);
  if (bitmap) thumbnails.set(mention, thumbnail(bitmap));
  return mention;
}

/**
 * A canvas, since the content security policy lets an image come only from the hub.
 * @param {ImageBitmap} bitmap
 */
function thumbnail(bitmap) {
  const scale = THUMBNAIL_PIXELS / Math.max(bitmap.height, bitmap.width / 3);
  const [width, height] = [Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale)];
  const canvas = h("canvas", { width, height, role: "img", "aria-label": "Attached image" });
  canvas.getContext("2d")?.drawImage(bitmap, 0, 0, width, height);
  return canvas;
}

/** @param {Blob} image */
async function shrunk(image) {
  const bitmap = await createImageBitmap(image);
  const scale = Math.min(1, MOST_PIXELS / Math.max(bitmap.width, bitmap.height));
  const canvas = new OffscreenCanvas(Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale));
  canvas.getContext("2d")?.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.8 });
}
