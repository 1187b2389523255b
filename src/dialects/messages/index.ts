// Anthropic's Messages.
import { anthropicApi } from "../../../providers/apis.js";
import type { Dialect } from "../dialect.js";
import { attachMedia } from "../parts.js";
import { sse } from "../sse.js";
import { content, join, split } from "./blocks.js";
import { edit, items, prepend, unbind, unmarked } from "./edit.js";
import {
  messagesCompletion,
  messagesErrorBody,
  messagesErrorFrame,
  messagesNoticeWriter,
  messagesReply,
  messagesStream,
} from "./reply.js";
import { capped, fields, historyWanted, prependSystem, system, withoutThinking } from "./request.js";

export const messages: Dialect = {
  name: "messages",
  api: anthropicApi,
  path: "messages",
  countPath: "messages/count_tokens",
  listKey: "messages",
  capFields: ["max_tokens"],
  capped,
  takesString: false,
  fields,
  historyWanted,
  packing: { split, join },
  content,
  items,
  edit,
  prepend,
  attach: (item, sources) => attachMedia(item, sources, "text"),
  prependSystem,
  system,
  strictOrder: true,
  cachesByMarks: true,
  unmarked,
  unbind,
  withoutThinking,
  // The format has no request without a cap.
  ask: ({ model, system, user, cap, stream }) => ({
    model,
    max_tokens: cap,
    ...(system && { system }),
    messages: [{ role: "user", content: user }],
    ...(stream && { stream }),
  }),
  effort: (effort) => (effort === "none" ? { thinking: { type: "disabled" } } : { output_config: { effort } }),
  thinking: (item) => content(item)?.reasoning ?? "",
  reply: messagesReply,
  framing: sse,
  stream: messagesStream,
  closingMarks: ["message_stop"],
  completion: messagesCompletion,
  errorBody: messagesErrorBody,
  errorFrame: messagesErrorFrame,
  noticeWriter: messagesNoticeWriter,
};
