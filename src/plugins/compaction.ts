// Where plugins meet the built-in compaction: a provider writes its prose, and hooks are told of it.

import type { Logger } from "pino";
import type { CompactionEvents } from "../compaction/jobs/compactor.js";
import { isSummary, saysSomething } from "../compaction/summary/audit.js";
import { summaryRules } from "../compaction/summary/prompts.js";
import type { PluginSummariser } from "../compaction/summary/summariser.js";
import { splitThinking } from "../compaction/summary/thinking.js";
import type { CompactionSettings } from "../config/settings.js";
import { causeOf } from "../errors.js";
import type { Conversation } from "../history/conversation.js";
import { countedText } from "../history/message.js";
import { toAgentMessages } from "../openclaw/messages.js";
import type { CompactionProvider, Hook } from "./api.js";
import { bounded, sessionOf } from "./calls.js";
import type { Plugins } from "./loader.js";

export function providerSummariser(
  provider: CompactionProvider,
  settings: CompactionSettings,
  log: Logger,
): PluginSummariser {
  const { identifierPolicy, identifierInstructions } = settings;
  return async ({ history, cut, focus, target }, { summary, summarised }, stop) => {
    const messages = history.slice(summarised, cut);
    const params = {
      messages: toAgentMessages(messages, () => ({ at: Date.now(), model: target.model })),
      customInstructions: summaryRules(settings, focus),
      summarizationInstructions: { identifierPolicy, ...(identifierInstructions && { identifierInstructions }) },
      ...(summary && { previousSummary: summary }),
    };
    let cause = "empty";
    try {
      // The other half of the time is the built-in summariser's, should this one hang.
      const text: unknown = await bounded(
        settings.timeoutMs / 2,
        (signal) => provider.summarize({ ...params, signal }),
        stop,
      );
      const answer = typeof text === "string" ? splitThinking(text).answer.toWellFormed() : "";
      // A provider need not write prose about the messages, so its words count only against a summary to be lost.
      const source = saysSomething(summary) ? [summary, ...messages.map(countedText)].join("\n") : undefined;
      if (isSummary(answer, source)) return saysSomething(answer) || !source ? answer : summary;
      if (answer) cause = "no summary";
    } catch (error) {
      cause = causeOf(error);
    }
    log.warn({ provider: provider.id, cause }, "compaction provider failed; using the built-in summariser");
    return undefined;
  };
}

/** Hooks only watch: nothing waits for them. */
export function attachHooks(events: CompactionEvents, hooks: Plugins["hooks"], log: Logger): void {
  const tell = (listeners: Hook[], conversation: Conversation, event: Parameters<Hook>[0]) => {
    for (const hook of listeners)
      Promise.resolve()
        .then(() => hook(event, sessionOf(conversation)))
        .catch((error: unknown) => log.warn({ cause: causeOf(error) }, "plugin hook failed"));
  };
  events.on("started", ({ conversation, history, base, cut }) => {
    const compactingCount = cut - (base?.cut ?? 0);
    tell(hooks.before_compaction, conversation, { messageCount: history.length, compactingCount });
  });
  events.on("finished", ({ conversation, history, base, cut }, { tokens: tokenCount }) => {
    const compactedCount = cut - (base?.cut ?? 0);
    tell(hooks.after_compaction, conversation, { messageCount: history.length - cut, compactedCount, tokenCount });
  });
}
