/** What Pleat knows about one app. Requests are not told apart by app, so all of it applies to every request. */
export interface Client {
  /** The headers in which it names its conversation, in lower case. */
  idHeaders?: readonly string[];
  /** The tags that it puts into user messages, with what each holds. */
  frames?: Readonly<Record<string, "scaffolding" | "tool" | "quotation">>;
  /** How a user message opens that is a tool's result. */
  toolResult?: RegExp;
}
