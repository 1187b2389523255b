// Credentials that their own shape gives away, whatever they are called.
import { namesHandle, type Span } from "./named-credentials.js";

/** The start of a word, also after a line break that JSON has written out. */
const START = String.raw`(?:(?<![\w-])|(?<=\\[nrt]))`;
/** The prefixes that issuers give their keys so that scanners find them. */
const PREFIXES =
  String.raw`sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|gl(?:pat|rt|dt)-|xox[a-z]-|xapp-|xai-|gsk_|
hf_|r8_|pplx-|nvapi-|tvly-|npm_|pypi-|dckr_pat_|do[opr]_v1_|shp(?:at|ca|ss)_|sbp_|sb_secret_|lin_api_|ntn_|AIza|GOCSPX-|
ya29\.|hv[sb]\.|SG\.[\w-]{16,30}\.|AGE-SECRET-KEY-`.replaceAll("\n", "");
const KEY = new RegExp(String.raw`${START}(?:(?:${PREFIXES})([\w-]{16}[\w-]*)|A[KS]IA[A-Z\d]{16}\b)`, "g");
const JWT = new RegExp(String.raw`${START}eyJ[\w-]{8}[\w-]*(?:\.[\w-]*){2,4}(?<!\.)`, "g");
const NAME_BEFORE = /([\w-]{1,40})[\\"']{0,2} ?[:=] ?[\\"']{0,2}$/;

/** The password of a URL or of `curl --user`, a token in place of a URL's user, and the end of a webhook's address. */
const IN_ADDRESS = new RegExp(
  [
    String.raw`://[^\s:/@"'\\]{0,100}:(?!\d{1,5}(?:[/?#,]|\s))((?:(?!://)[^\s"'\\<>@]){1,200}(?:@[^\s"'\\<>@/,]{1,60}){0,3})@(?=[\w[])`,
    String.raw`://([\w-]{20,200})@`,
    String.raw` (?:-u|--user)(?<=curl [^\n]{1,200})[ =]?\\?["']?[\w.@-]{1,100}:([^\s"'\\]{4,200})`,
    String.raw`(?:hooks\.slack\.com/services/\w{1,20}/\w{1,20}|/api/webhooks/\d{10,30})/([\w-]{20,200})`,
  ].join("|"),
  "dg",
);

const PEM_START = /-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----/g;
/** Headers may stand before the first line, and a line number or a quote before each. */
const FIRST_LINE = /(?:(?!-----)[\s\S]){0,160}?(?<!\\)([A-Za-z\d+/=]{32,8192})/y;
const NEXT_LINE = /[^-]{0,32}?(?<!\\)([A-Za-z\d+/=]{32,8192}|[A-Za-z\d+/=]{2,31}(?=[\s\S]{1,32}?-----END))/y;

/** Words that are joined by dashes or underscores can follow a prefix too, as in `sk-learn-compatible-estimators`. */
const looksRandom = (body: string) =>
  body.split(/[-_]/).some((part) => part.length >= 10 && (/\d/.test(part) || /[a-z][A-Z]|[A-Z]{2}/.test(part)));

function* privateKeys(text: string): Generator<Span> {
  let to = 0;
  for (const start of text.matchAll(PEM_START)) {
    if (start.index < to) continue;
    let from: number | undefined;
    to = start.index + start[0].length;
    for (let pattern = FIRST_LINE; ; pattern = NEXT_LINE) {
      pattern.lastIndex = to;
      const [passed = "", line = ""] = pattern.exec(text) ?? [];
      if (!line) break;
      to += passed.length;
      from ??= to - line.length;
    }
    if (from !== undefined) yield { from, to };
  }
}

export function* shapedCredentials(text: string): Generator<Span> {
  for (const { 0: key, 1: body, index } of text.matchAll(KEY))
    if (body === undefined || looksRandom(body)) yield { from: index, to: index + key.length };
  for (const { 0: token, index } of text.matchAll(JWT)) {
    const name = NAME_BEFORE.exec(text.slice(Math.max(0, index - 48), index))?.[1] ?? "";
    if (!namesHandle(name)) yield { from: index, to: index + token.length };
  }
  for (const { indices } of text.matchAll(IN_ADDRESS)) {
    const [from, to] = indices?.findLast(Boolean) ?? [0, 0];
    if (!/^(?:[[{*]|\$[{(]|\$\w+$|%s$)/.test(text.slice(from, to))) yield { from, to };
  }
  yield* privateKeys(text);
}
