import type { Caches } from "../caches.js";
import { type Conversation, clientIdOf } from "../history/conversation.js";
import type { StoredErasure } from "../store/erasures.js";
import type { MemoryFiles } from "../store/memory-files.js";
import type { Store } from "../store/store.js";

export type WithStore = <T>(operation: (store: Store) => Promise<T>) => Promise<T>;

/** What an id stands for in one tenant: its conversation, and those that `/new` went on to, oldest first. */
export interface Lineage {
  tenant: string;
  id: string;
  conversation: Conversation | undefined;
  successors: Conversation[];
}

/** Removes conversations from the store, the memory files, the caches and the running jobs. */
export class Eraser {
  /** A process may have ended while a reader kept erased text in the store's files. */
  #purged = false;

  constructor(
    private readonly run: WithStore,
    private readonly files: MemoryFiles,
    private readonly caches?: Caches,
  ) {}

  async erase(conversation: Conversation, restartedAs?: string): Promise<void> {
    const erasure = await this.run(({ erasures }) => erasures.erase(conversation, restartedAs));
    // The jobs have ended by then, so none of them writes a file afterwards.
    await this.#forget(erasure);
    await this.files.remove(conversation);
    await this.purge();
  }

  /** One for each tenant that has anything under this id. */
  async lineages(tenant: string | undefined, id: string): Promise<Lineage[]> {
    const family = await this.run(({ conversations }) => conversations.family(tenant, clientIdOf(id)));
    const tenants = [...new Set(family.map((member) => member.tenant))];
    return tenants
      .map((tenant) => lineageOf(family, tenant, id))
      .filter(({ conversation, successors }) => conversation || successors.length > 0);
  }

  /** Gives the answer of the API and the CLI, which names the successors whether or not they went too. */
  async eraseLineage(lineage: Lineage, withSuccessors: boolean) {
    const { tenant, id, conversation } = lineage;
    let { successors } = lineage;
    if (withSuccessors) {
      await this.#forget(await this.run(({ erasures }) => erasures.eraseUnstoredSuccessors(tenant, id)));
      // One may have been stored just before that.
      successors = (await this.lineages(tenant, id))[0]?.successors ?? [];
      for (const successor of successors) await this.erase(successor);
    }
    // Last, so that a call that fails halfway can be repeated.
    if (conversation) await this.erase(conversation);
    const named = successors.map((successor) => ({ id: successor.id, deleted: withSuccessors }));
    return { id, deleted: true, ...(named.length > 0 && { successors: named }) };
  }

  /** Drops what this process and this machine hold of a conversation that any process erased. */
  async follow(erasure: StoredErasure): Promise<void> {
    await this.#forget(erasure);
    if (await this.run(({ conversations }) => conversations.byKey(erasure.key)))
      await this.files.removeOlderThan(erasure, erasure.at);
    else await this.files.remove(erasure);
  }

  /** Says whether erased text has left the store's files. It stays while a reader from before its erasure goes on. */
  async purge(): Promise<boolean> {
    if (this.#purged) return true;
    return this.run(async ({ erasures }) => {
      this.#purged = await erasures.purge();
      return this.#purged;
    });
  }

  async #forget(erasure: StoredErasure): Promise<void> {
    await this.caches?.forget(erasure);
    this.#purged = false;
  }
}

/** The client's own id comes before all its family. Any other is followed by the younger ones. */
function lineageOf(family: readonly Conversation[], tenant: string, id: string): Lineage {
  const members = family.filter((member) => member.tenant === tenant);
  const conversation = members.find((member) => member.id === id);
  const follows = ({ id: other, createdAt }: Conversation) =>
    id === clientIdOf(id) ||
    other === conversation?.restartedAs ||
    createdAt > (conversation?.createdAt ?? Number.POSITIVE_INFINITY);
  const successors = members.filter((member) => member.id !== id && member.id !== clientIdOf(id) && follows(member));
  return { tenant, id, conversation, successors };
}
