// A client may ask its provider to compact the history. The provider gets the folded view, as on any turn.
import { bytesOf } from "./request.js";
import type { ClientCall, Turn } from "./turn.js";

/** The request came by the provider's route for that. Its answer is a new history, and no reply. */
export const onCompactRoute = ({ dialect, path }: ClientCall) => path === dialect.compaction?.path;

/** The request is a turn whose last item asks for it. */
function endsInTrigger({ request }: Turn): boolean {
  const last = request.history.at(-1);
  return Boolean(last?.opaque && request.dialect.compaction?.isTrigger(bytesOf(request, last)));
}

/** Either way the client is about to replace its history, so nothing is worth preparing for a later turn. */
export const providerCompacts = (turn: Turn) => onCompactRoute(turn.call) || endsInTrigger(turn);

/** The turn as its client will remember it. A trigger is valid only as the last item, so it is never sent again. */
export function withoutTrigger(turn: Turn): Turn {
  return endsInTrigger(turn)
    ? { ...turn, request: { ...turn.request, history: turn.request.history.slice(0, -1) } }
    : turn;
}
