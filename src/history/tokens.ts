// The optional `unit` lets any plain number be either kind, and keeps one kind from being passed as the other.

/** As Pleat counts them, with o200k. */
export type EstimatedTokens = number & { readonly unit?: "estimated" };
/** As the model counts them. Windows, output caps, settings and reports are in these. */
export type ModelTokens = number & { readonly unit?: "model" };

/** `ratio` is the model's tokens per estimated token. */
export const toModelTokens = (tokens: EstimatedTokens, ratio: number): ModelTokens => Math.round(tokens * ratio);
export const toEstimated = (tokens: ModelTokens, ratio: number): EstimatedTokens => tokens / ratio;

/** The o200k tokens of each text. */
export type Count = (texts: readonly string[]) => Promise<EstimatedTokens[]>;
export const countOne = async (count: Count, text: string) => (await count([text]))[0] ?? 0;
