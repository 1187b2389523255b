import type { Caches } from "../caches.js";
import type { Conversation } from "../history/conversation.js";
import type { MemoryFiles } from "../store/memory-files.js";
import type { Tables } from "../store/schema.js";
import type { Store } from "../store/store.js";

type WithStore = <T>(operation: (store: Store) => Promise<T>) => Promise<T>;

/** Removes conversations from the store, the memory files and the caches. */
export class Eraser {
  constructor(
    private readonly run: WithStore,
    private readonly files: MemoryFiles,
    private readonly caches?: Caches,
  ) {}

  erase(conversation: Conversation, restartedAs?: string): Promise<void> {
    return this.run(async ({ erasures }) => {
      await erasures.erase(conversation, restartedAs);
      this.caches?.forget(conversation.tenant);
      await this.files.remove(conversation);
    });
  }

  /** Drops what this process and this machine hold of a conversation that any process erased. */
  async follow({ tenant, conversation: key, at }: Tables["erasures"]): Promise<void> {
    this.caches?.forget(tenant);
    if (await this.run(({ conversations }) => conversations.byKey(key)))
      await this.files.removeOlderThan({ tenant, key }, at);
    else await this.files.remove({ tenant, key });
  }
}
