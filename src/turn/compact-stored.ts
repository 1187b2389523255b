import { dialectNamed } from "../dialects/index.js";
import type { ManualResult } from "../engine/engine.js";
import { ApiError } from "../errors.js";
import type { Conversation } from "../history/conversation.js";
import { joinList, withMembers } from "../json/bytes.js";
import { compactOnCommand } from "./commands.js";
import { identify } from "./identify.js";
import { storedItems } from "./stored-history.js";
import type { ClientCall, Services } from "./turn.js";

/** `/compact` for a conversation as it is stored, with no request from its client. */
export async function compactStored(
  services: Services,
  asker: Pick<ClientCall, "caller" | "signal" | "log">,
  conversation: Conversation,
  focus: string | undefined,
): Promise<ManualResult> {
  const { tenant, id, model, seed } = conversation;
  const dialect = dialectNamed(conversation.dialect);
  const { systemMessages, messages } = await services.guard.require((store) =>
    storedItems(store, conversation, dialect),
  );
  const body = withMembers(Buffer.from("{}"), { model, [dialect.listKey]: joinList([...systemMessages, ...messages]) });
  const request = await services.reader.read(tenant, dialect, body, seed);
  if (!request)
    throw new ApiError(
      409,
      "nothing_stored",
      "This conversation has no stored messages to compact. Send /compact in the chat.",
    );

  const place = { prefix: "", query: "" };
  const wishes = { label: id, compaction: "auto", stored: true } as const;
  const call = {
    ...asker,
    ...wishes,
    caller: { ...asker.caller, tenant },
    dialect,
    place,
    raw: body,
    body,
    arrivedAt: performance.now(),
  };
  const turn = await identify(services, call, { ...request, command: { name: "compact", focus } }, () => {});
  return compactOnCommand(turn, focus);
}
