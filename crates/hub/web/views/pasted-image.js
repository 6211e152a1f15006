// An image from the clipboard becomes a file on the hub's machine, which the message names.

import { post } from "../api.js";
import { h } from "../dom.js";

/** A request has room for little more, and no model sees more. */
const [MOST_BYTES, MOST_PIXELS] = [2_500_000, 2000];
/** Twice the height that it is shown in. */
const THUMBNAIL_PIXELS = 128;

/** What models take. */
const USUAL_TYPES = /^image\/(png|jpeg|gif|webp)$/;
/** How a message names an image that the hub has saved. */
export const MENTIONS = /@"\/[^"]*\/output\/image-\w{6}"|@\/\S*\/output\/image-\w{6}\b/g;

/** @param {string} message */
export function withoutImagePaths(message) {
  return message.replace(MENTIONS, "[image]");
}

/** Of the images that this tab has attached, by their mentions. @type {Map<string, HTMLCanvasElement>} */
export const thumbnails = new Map();

/**
 * @param {Blob} image
 * @returns {Promise<string>} How a message mentions it.
 */
export async function mentionOf(image) {
  const bitmap = await createImageBitmap(image).catch(() => null);
  if (!bitmap) throw new Error("It cannot be read as a picture. Paste a PNG, JPEG, GIF or WebP.");
  const fits = image.size <= MOST_BYTES && USUAL_TYPES.test(image.type);
  const bytes = new Uint8Array(await (fits ? image : await shrunk(bitmap)).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  const { path } = await post("/api/images", { base64 });
  const mention = /\s/.test(path) ? `@"${path}"` : `@${path}`;
  thumbnails.set(mention, thumbnail(bitmap));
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

/** @param {ImageBitmap} bitmap */
function shrunk(bitmap) {
  const scale = Math.min(1, MOST_PIXELS / Math.max(bitmap.width, bitmap.height));
  const canvas = new OffscreenCanvas(Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale));
  canvas.getContext("2d")?.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.8 });
}
