// How long the long tests run. `npm test` leaves RUNS unset, and `npm run test:faults` sets it.
export const SEED = Number(process.env.SEED ?? 20_261_226);
export const RUNS = Number(process.env.RUNS ?? 6);
export const THOROUGH = RUNS >= 20;
/** Each kill costs a start of Pleat, which takes seconds. */
export const KILLS = THOROUGH ? Math.max(50, Math.ceil(RUNS / 2)) : 3;
/** How often a property runs in a dialect. A short run gives the others a third, as most of their code is shared. */
export const runsIn = (dialect: string, times = 1) =>
  Math.ceil((RUNS * times) / (THOROUGH || dialect === "chat" ? 1 : 3));
