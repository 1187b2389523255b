import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { TurnFigures } from "../history/turn-record.js";
import type { LogOutput } from "./output.js";

/** Prometheus figures. Every label comes from a fixed set, so none names a tenant, a model or a conversation. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #turn = this.#counter("requests", "Turns by what Pleat did to them.", "action");
  readonly error = this.#counter("errors", "Errors of Pleat's own, by code.", "code");
  readonly lookup = this.#counter(
    "checkpoint_lookups",
    "Turns that needed a checkpoint: a hit had one ready.",
    "result",
  );
  readonly compaction = this.#counter("compactions", "Compactions by trigger and outcome.", "trigger", "outcome");
  readonly overflow = this.#counter("overflows", "Turns that the upstream refused for their size.", "outcome");
  readonly embedding = this.#counter("embedding_calls", "Calls to the embedding model, by outcome.", "outcome");
  readonly search = this.#counter("meaning_searches", "Searches that had an embedding model, by what they used.", "by");
  readonly #received = this.#total("tokens_received", "Estimated prompt tokens that clients sent.");
  readonly #sent = this.#total("tokens_sent", "Estimated prompt tokens that went upstream.");
  readonly #spent = this.#total("summary_tokens", "Tokens of Pleat's own calls.", ["purpose", "direction"]);
  readonly storeFailure = this.#counter("store_failures", "Store operations that failed.");
  readonly addedSeconds = new Histogram({
    name: "pleat_added_latency_seconds",
    help: "From a request's last byte to its sending upstream.",
    buckets: [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2, 10, 60],
    registers: [this.#registry],
  });

  watchLog(output: LogOutput): void {
    new Counter({
      name: "pleat_log_lines_dropped_total",
      help: "Log lines that could be neither written nor held.",
      registers: [this.#registry],
      collect() {
        this.reset();
        this.inc(output.dropped);
      },
    });
    new Gauge({
      name: "pleat_log_held_bytes",
      help: "Bytes of the log that wait to be written.",
      registers: [this.#registry],
      collect() {
        this.set(output.heldBytes);
      },
    });
  }

  turn({ action, received, sent }: Pick<TurnFigures, "action" | "received" | "sent">): void {
    this.#turn(action);
    this.#received.inc(received);
    this.#sent.inc(sent);
  }

  summaryTokens(purpose: string, tokens: Record<"input" | "output", number>): void {
    for (const direction of ["input", "output"] as const) this.#spent.inc({ purpose, direction }, tokens[direction]);
  }

  /** All that Pleat's own calls have read and written. */
  async spent(): Promise<{ input: number; output: number }> {
    const { values } = await this.#spent.get();
    const sum = (direction: string) =>
      values.reduce((total, { labels, value }) => total + (labels.direction === direction ? value : 0), 0);
    return { input: sum("input"), output: sum("output") };
  }

  /** How many searches had an embedding model, and nothing from it in time. */
  async searchesByWords(): Promise<number> {
    const { values = [] } = (await this.#registry.getSingleMetric("pleat_meaning_searches_total")?.get()) ?? {};
    return values.find(({ labels }) => labels.by === "words")?.value ?? 0;
  }

  async exposition(): Promise<{ type: string; text: string }> {
    return { type: this.#registry.contentType, text: await this.#registry.metrics() };
  }

  /** A function that counts one event, given a value for each label. */
  #counter<Names extends string[]>(name: string, help: string, ...labelNames: Names) {
    const counter = this.#total(name, help, labelNames);
    return (...values: { [At in keyof Names]: string }) => counter.labels(...values).inc();
  }

  #total(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name: `pleat_${name}_total`, help, labelNames, registers: [this.#registry] });
  }
}
