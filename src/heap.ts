import { getHeapStatistics } from "node:v8";

const ROOMY_HEAP = 2 * 1024 ** 3;

/** What a cache's size is multiplied by, so that all of them together fit a small heap. */
export const cacheScale = () => Math.min(1, getHeapStatistics().heap_size_limit / ROOMY_HEAP);
