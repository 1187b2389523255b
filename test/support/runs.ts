// How long the long tests run. `npm test` leaves RUNS unset, and `npm run test:faults` sets it.
export const SEED = Number(process.env.SEED ?? 20_261_226);
export const RUNS = Number(process.env.RUNS ?? 6);
export const THOROUGH = RUNS >= 20;
/** Each kill costs a start of Pleat, which takes seconds. */
export const KILLS = THOROUGH ? Math.max(50, Math.ceil(RUNS / 2)) : 3;
