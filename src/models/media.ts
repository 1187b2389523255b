import { mediaCostOf } from "../../providers/index.js";
import { type CountedHistory, mediaTokens, messageOf } from "../history/message.js";
import { mayHold } from "../history/tally.js";
import { toEstimated } from "../history/tokens.js";

/** The history with its images and documents as large as they are for this model. */
export function withMediaCosts(history: CountedHistory, model: string, ratio: number): CountedHistory {
  if (!mayHold(history, "media")) return history;
  const cost = mediaCostOf(model);
  return history.map((message) => {
    if (message.media.length === 0) return message;
    const media = message.media.map((own) => {
      const tokens = own.pages ? own.pages * cost.page : own.picture && cost.image(own.picture);
      return tokens ? { ...own, tokens: Math.ceil(toEstimated(tokens, ratio)) } : own;
    });
    const priced = { ...message, media };
    return messageOf(priced, message, message.tokens - mediaTokens(message) + mediaTokens(priced));
  });
}
