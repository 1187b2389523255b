import { slidingContract } from "./sliding.js";

slidingContract(() => ({}));
