// What the test gives every app on stdin. An app asks the questions in turn, and prints each answer on a line.
import { json } from "node:stream/consumers";

export const { origin, baseURL, apiKey, model, route, stream, instructions, tool, questions, pages } = await json(
  process.stdin,
);

export const readPage = ({ page }) => pages[page];
