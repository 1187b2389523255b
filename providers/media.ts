/** An image as far as the request tells. One that is only linked has no `size`. */
export interface Picture {
  size?: { width: number; height: number } | undefined;
  detail: string;
}

/** What images and documents take of the window, for the models whose names match, on whichever upstream. */
export interface MediaCost {
  models: RegExp;
  image(picture: Picture): number;
  /** A PDF's page: its text, and its picture. */
  page: number;
}

/** What a linked image is taken to be. */
const SCREENSHOT = { width: 1920, height: 1080 };

/** How many squares with this side cover the image. A larger one is scaled down to `most` of them. */
export function patches({ size: { width, height } = SCREENSHOT }: Picture, side: number, most: number): number {
  return Math.min(most, Math.ceil(width / side) * Math.ceil(height / side));
}

/** How many 512-pixel tiles cover the image, once its sides are within 2,048 and 768. */
export function tiles({ size: { width, height } = SCREENSHOT }: Picture): number {
  const scale = Math.min(1, 2048 / Math.max(width, height), 768 / Math.min(width, height));
  return Math.ceil(Math.round(width * scale) / 512) * Math.ceil(Math.round(height * scale) / 512);
}
