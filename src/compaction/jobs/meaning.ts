// Lends recall by meaning what summaries use: the scheduler, leases and the store, which its own layer cannot import.
import type { Caches } from "../../caches.js";
import type { Settings } from "../../config/settings.js";
import type { Models } from "../../models/models.js";
import type { EndpointDeps } from "../../recall/meaning/endpoint.js";
import type { Manners } from "../../recall/meaning/fill.js";
import { Meaning } from "../../recall/meaning/meaning.js";
import type { VectorStore } from "../../recall/meaning/vector-set.js";
import type { StoreGuard } from "../../store/guard.js";
import type { Leaser } from "../../store/leases.js";
import type { Scheduler } from "../summary/scheduler.js";

type Deps = Omit<EndpointDeps, "record"> & {
  caches: Caches;
  models: Models;
  scheduler: Scheduler;
  guard: StoreGuard;
  leaser: Leaser;
};

/** There is none without an embedding model, or where Pleat only observes. */
export function meaningFor(deps: Deps, { embeddingModel, features, storage }: Settings): Meaning | undefined {
  if (!embeddingModel || features.observeOnly) return undefined;
  const { models, scheduler, guard, leaser } = deps;
  // Much of a text can be won back from its vector, so vectors are stored only where text is.
  const store: VectorStore | undefined = storage.transcripts
    ? {
        find: async (...args) => (await guard.attempt(({ vectors }) => vectors.find(...args)))?.value ?? new Map(),
        save: async (...args) => (await guard.attempt(({ vectors }) => vectors.save(...args)))?.value ?? false,
      }
    : undefined;
  const manners: Manners = {
    isSerial: async (target) => (await models.provider(target)).serial === true,
    async schedule(target, signal, call) {
      const context = { account: target.account, signal, calls: [] };
      const server = (await manners.isSerial(target)) ? target.upstream.baseUrl : undefined;
      return scheduler.run({ purpose: "embedding", context, signal }, server, call);
    },
    lease: async ({ tenant, key }, signal) =>
      store ? leaser.leaseIfPossible(tenant, `vectors ${key}`, signal) : async () => {},
  };
  const record: EndpointDeps["record"] = (conversation, calls) =>
    void guard.attempt(({ turns }) => turns.addCalls(conversation, calls));
  return new Meaning({ ...deps, store, manners, record });
}
