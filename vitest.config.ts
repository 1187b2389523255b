import { defineConfig } from "vitest/config";

/** A suite that runs real programs takes its files one at a time, each in a fresh process. */
const suite = (name, timeout) => ({
  test: { name, include: [`test/${name}/*.test.ts`], testTimeout: timeout, hookTimeout: timeout, maxWorkers: 1 },
});

const unit = {
  test: {
    name: "unit",
    include: ["test/**/*.test.ts"],
    exclude: ["**/node_modules/**", "test/{corpus,live,clients,agents,browser,postgres}/**"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: "100%",
    // Files share a process, since loading Pleat and two tokenizers takes longer than most files' tests.
    isolate: false,
    // Vitest runs projects together only if they have the same number of workers.
    sequence: { groupOrder: 1 },
  },
};

export default defineConfig({
  test: {
    projects: [
      unit,
      suite("corpus", 300_000),
      suite("clients", 120_000),
      suite("agents", 600_000),
      suite("browser", 120_000),
      suite("postgres", 300_000),
      suite("live", 300_000),
    ],
  },
});
