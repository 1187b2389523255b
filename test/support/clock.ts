import { onTestFinished, vi } from "vitest";

/** Stops `Date` for the rest of the test, and gives a function that moves it on. Timers run as ever. */
export function stopClock() {
  const advance = (ms) => vi.setSystemTime(Date.now() + ms);
  advance(0);
  onTestFinished(() => vi.useRealTimers());
  return advance;
}

/** Retries a check until it passes. The limit is far beyond what a busy machine needs. */
export const eventually = (check, interval = 50) => vi.waitFor(check, { timeout: 60_000, interval });

/**
 * A `timeoutSeconds` that never runs out, while any share of it that Pleat gives to one step runs out at once.
 * So a step that hangs is given up, and the healthy ones have no time to beat.
 */
export function timeoutWithInstantShares() {
  const whole = 100_000_000;
  const hurried = (ms) => (ms >= whole * 0.1 && ms <= whole * 0.9 ? 1 : ms);
  const [realTimer, realSignal] = [setTimeout, AbortSignal.timeout.bind(AbortSignal)];
  vi.stubGlobal("setTimeout", (callback, ms, ...rest) => realTimer(callback, hurried(ms), ...rest));
  const signal = vi.spyOn(AbortSignal, "timeout").mockImplementation((ms) => realSignal(hurried(ms)));
  onTestFinished(() => {
    vi.unstubAllGlobals();
    signal.mockRestore();
  });
  return whole / 1000;
}
