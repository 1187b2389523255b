import { onTestFinished, vi } from "vitest";

/** Stops `Date` for the rest of the test, and gives a function that moves it on. Timers run as ever. */
export function stopClock() {
  const advance = (ms) => vi.setSystemTime(Date.now() + ms);
  advance(0);
  onTestFinished(() => vi.useRealTimers());
  return advance;
}

/** Retries a check until it passes. The limit is far beyond what a busy machine needs. */
export const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });
