import type { MediaCost } from "./media.js";

/** Asks one upstream. Resolves to the JSON of a 2xx answer, and to `undefined` for anything else. */
export type Probe = (
  /** Relative to the base URL: `models` is `<base>/models`, and `../props` sits beside `/v1`. */
  path: string,
  /** A body makes it a POST. Headers override the upstream's own, and an empty value blanks one. */
  options?: { body?: object; headers?: Record<string, string>; timeoutMs?: number },
) => Promise<unknown>;

/** A window that the server has not confirmed. Pleat folds by it where none is set, and never clips or refuses by it. */
export type Guess = { guess: number };

/** What a request on a server's own routes asks of the way in which its model is loaded: a window, and all such members. */
export type Load = { window: number | undefined; members: Readonly<Record<string, unknown>> };

/** What Pleat knows about one provider. Everything but the id is optional. */
export interface Provider {
  /** The name in `provider/model-id` and under `models.providers`. */
  id: string;
  /** Other spellings of the id. */
  aliases?: readonly string[];
  /** The OpenAI-compatible base URL, where there is a usual one. */
  baseUrl?: string;
  /** The environment variable that usually holds the key. */
  keyVariable?: string;
  /** How its keys begin, where no other provider's do. */
  keyShape?: RegExp;
  /** The header that takes the bare key, where it is not `authorization: Bearer`. */
  keyHeader?: string;
  /** Host names of the hosted service. */
  hosts?: RegExp;
  /** OpenClaw's names for this provider's native API, and the compatible base URL for a native one. */
  native?: { apis: readonly string[]; compatibleUrl(nativeUrl: string): string };
  /** What its SDKs put before a route, below `/<root>` or `/v1`. A `prefix` that starts with `/` replaces `/v1`. */
  paths?: {
    root: string;
    split(root: string, rest: string): { prefix: string; path: string } | undefined;
    /** The same prefix for another model. */
    withModel(prefix: string, model: string): string;
  };
  /** Tells a self-hosted server by its answers, whatever its host and port. */
  recognise?(probe: Probe): Promise<boolean>;
  /** The one spelling of a model's name, where it has several. */
  fullName?(model: string): string;
  /** The window that a request to this model gets right now. */
  window?(probe: Probe, model: string, key: string | undefined, load?: Load): Promise<number | Guess | undefined>;
  /** The model's own token count for a short text. */
  measure?(probe: Probe, model: string, text: string, load?: Load): Promise<number | undefined>;
  /** It cuts an oversized prompt and answers 200, so there is no error to recover from. */
  truncatesSilently?(window: number): boolean;
  /** It works on one request at a time, so background work would hold up the user. */
  serial?: boolean;
  /** How long it keeps an unused prompt in its cache. Default 5, and without end where it is self-hosted. */
  cacheMinutes?: number;
  /** Its models of which nothing is cached without a mark, on whichever hosted upstream. */
  cachesByMarks?: RegExp;
  /** What turns reasoning off on its Chat Completions, where `reasoning_effort: "none"` does not. */
  reasoningOff?: Readonly<Record<string, unknown>>;
  /** The privacy fields that it takes from a request which was addressed to another upstream. Default `store`. */
  privacyFields?: readonly string[];
  /** The name of the output cap on Chat Completions. Default `max_tokens`. */
  outputCapField?: "max_tokens" | "max_completion_tokens";
  /** It runs on the user's own hardware, where a model's published window and price say nothing. */
  selfHosted?: boolean;
  /** Its id in the price catalogue, where that is not `id`. */
  catalogueId?: string;
  /**
   * The input that its models accept, where the catalogue lacks them or is wrong, on whichever hosted upstream. The
   * first match counts. Names are in lower case, without a gateway's prefix, and with dashes for dots.
   */
  modelWindows?: readonly (readonly [name: RegExp, tokens: number])[];
  /** Its models that accept less input than their published window, on whichever upstream serves them. */
  inputLimits?: { models: RegExp; byWindow: Readonly<Record<number, number>> };
  /** Values of `reasoning_details[].format` that are refused once anything before them has changed. */
  boundReasoningFormats?: readonly string[];
  /** How that refusal reads. */
  staleReasoning?: RegExp;
  /** The first that matches counts. */
  mediaCosts?: readonly MediaCost[];
  /** Overflows that do not read like one. They count on every upstream, as gateways relay them. */
  overflow?: {
    /** Lower case. */
    codes?: readonly string[];
    /** Matched against lower case without quotes. The groups `limit` and `input` capture figures. */
    wordings?: readonly RegExp[];
  };
}
