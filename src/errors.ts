/** An error of Pleat's own that the client is meant to see. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    readonly retryAfterSeconds?: number,
  ) {
    super(message);
  }
}

/** A request that fits no window. Some clients read the figures off the message, in their provider's wording. */
export class TooLongError extends ApiError {
  constructor(
    message: string,
    readonly tokens: number,
    readonly window: number,
  ) {
    super(400, "context_length_exceeded", message);
  }
}

export const internalError = () =>
  new ApiError(500, "internal_error", "Pleat failed on this request. Its log has the place.");

export const storeUnavailable = (message = "Pleat's store is not answering. Try again shortly.") =>
  new ApiError(503, "store_unavailable", message, 2);

/** A file, setting or argument that Pleat cannot use. The message says why, and what to do. */
export class InputError extends Error {}

const UNREADABLE: Record<string, string> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder",
  EACCES: "permission is denied",
  ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8 text. Save it as UTF-8",
};

export const messageIn = (error: unknown) => (error instanceof Error ? error.message : String(error));
export const whyUnreadable = (error: unknown) => UNREADABLE[causeOf(error)] ?? messageIn(error);

/** Names an error for a log. Messages are left out, since they can quote a key or a conversation. */
export function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return "unknown";
  return "code" in error && typeof error.code === "string" ? error.code : error.name;
}

/** Where in the code an unexpected error came from, without its message. */
export function placeOf(error: unknown): string[] {
  return (error instanceof Error && error.stack?.match(/^ +at .+:\d+:\d+\)?$/gm)?.slice(0, 5)) || [];
}
