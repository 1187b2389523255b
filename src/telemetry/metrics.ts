import { Counter, Histogram, Registry } from "prom-client";

/** Prometheus figures. Every label comes from a fixed set, so none names a tenant, a model or a conversation. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #requests = this.#counter("requests", "Turns by what Pleat did to them.", ["action"]);
  readonly #refusals = this.#counter("errors", "Errors of Pleat's own, by code.", ["code"]);
  readonly #lookups = this.#counter("checkpoint_lookups", "Turns that needed a checkpoint: a hit had one ready.", [
    "result",
  ]);
  readonly #compactions = this.#counter("compactions", "Compactions by trigger and outcome.", ["trigger", "outcome"]);
  readonly #overflows = this.#counter("overflows", "Turns that the upstream refused for their size.", ["outcome"]);
  readonly #received = this.#counter("tokens_received", "Estimated prompt tokens that clients sent.", []);
  readonly #sent = this.#counter("tokens_sent", "Estimated prompt tokens that went upstream.", []);
  readonly #spent = this.#counter("summary_tokens", "Tokens of Pleat's own calls.", ["purpose", "direction"]);
  readonly #storeFailures = this.#counter("store_failures", "Store operations that failed.", []);
  readonly #latency = new Histogram({
    name: "pleat_added_latency_seconds",
    help: "From a request's last byte to its sending upstream.",
    buckets: [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2, 10, 60],
    registers: [this.#registry],
  });

  turn({ action, received, sent }: { action: string; received: number; sent: number }): void {
    this.#requests.inc({ action });
    this.#received.inc(received);
    this.#sent.inc(sent);
  }

  error(code: string): void {
    this.#refusals.inc({ code });
  }

  addedLatency(ms: number): void {
    this.#latency.observe(ms / 1000);
  }

  lookup(result: "hit" | "miss"): void {
    this.#lookups.inc({ result });
  }

  compaction(trigger: string, outcome: string): void {
    this.#compactions.inc({ trigger, outcome });
  }

  overflow(outcome: "recovered" | "failed"): void {
    this.#overflows.inc({ outcome });
  }

  summaryTokens(purpose: string, { input, output }: { input: number; output: number }): void {
    this.#spent.inc({ purpose, direction: "input" }, input);
    this.#spent.inc({ purpose, direction: "output" }, output);
  }

  /** All that Pleat's own calls have read and written. */
  async spent(): Promise<{ input: number; output: number }> {
    const { values } = await this.#spent.get();
    const sum = (direction: string) =>
      values.reduce((total, { labels, value }) => total + (labels.direction === direction ? value : 0), 0);
    return { input: sum("input"), output: sum("output") };
  }

  storeFailure(): void {
    this.#storeFailures.inc();
  }

  async exposition(): Promise<{ type: string; text: string }> {
    return { type: this.#registry.contentType, text: await this.#registry.metrics() };
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `pleat_${name}_total`, help, labelNames, registers: [this.#registry] });
  }
}
