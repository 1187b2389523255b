// Credentials that their name gives away: in an assignment, JSON, YAML, XML, a header, a flag or a sentence.

/** Where a credential stands in a text. */
export interface Span {
  from: number;
  to: number;
}

/** A password may be any word, while a key was made by a machine and looks it. */
type Kind = "password" | "key" | "cookie";

const anyOf = (words: string) => new RegExp(`^(?:${words.trim().split(/\s+/).join("|")})$`);

const NAME_END = /(?:pass|pwd|secret|token|key|auth|credential|cookie|bearer|kennwort)[\w-]{0,40}|密码|密钥/gi;
const NAME_START = /(?<=([\w-]{0,60}))/y;
const PASSWORD = anyOf(".*(?:password|passwd|passphrase|passwort|kennwort|secret)\\d* pass pwd 密码");
const KEY = anyOf(
  "(?:api|access|secret|private|auth)key (?:api|access|auth)?token auth authorization bearer credentials? 密钥",
);
const KEY_PURPOSE = anyOf(`api access secret private signing encryption master licen[cs]e account auth client app
  application service subscription admin session shared deploy consumer hmac jwt`);
/** Before "token" or "key", these name a place in a list or a public half. */
const HANDLE = anyOf(`page paging pagination next prev previous continuation continue cursor marker scroll skip delta
  start starting after before idempotency public publishable pub`);
/** And these a record, but not in the environment, which has `CI_JOB_TOKEN` and `AZURE_STORAGE_KEY`. */
const RECORD = anyOf(
  "sync resume request task job file upload change lock booking reservation confirmation order tracking",
);
/** After the telling word, these name something about a credential. */
const ABOUT = anyOf(`ids? names? files? path dir url uri endpoint host port address arn ref type kind method mode format
  algorithm alg version length len size count limit usage min max ttl timeout expir\\w* at date time policy prefix header
  field label env var user username email provider scopes? error status required enabled regexp? pattern number identifier fingerprint stdin`);

const QUOTE = String.raw`\\{0,3}["'\x60]`;
/** From a name to its value. The first group is set where nothing but a word, a comma or space parts them. */
const LINK = new RegExp(
  [
    // A list of settings, each with a `name` and a `value`.
    String.raw`(?:${QUOTE})?,?(?:\s|\\n){1,40}(?:${QUOTE})?[Vv]alue(?:${QUOTE})?: {0,4}`,
    String.raw`(?:${QUOTE}|\*\*)?\]?(?:: ?\w{1,20}(?= = ))?[ \t]{0,40}(?::=|=>|=(?!=)|:(?!:)|[：是])(?:\*\*(?= ))?[ \t]{0,40}`,
    String.raw`>(?=[^<\s]{1,200}</)`,
    String.raw`((?:${QUOTE}, ?(?=${QUOTE}))|\x60?[ \t]{1,40}(?:(?:is|ist|was|to|\|):? {1,40})?)`,
  ].join("|"),
  "y",
);
const OPENING = new RegExp(`(${QUOTE})?((?:Bearer|Basic|Token|Bot|ApiKey) )?`, "iy");
/** A backslash ends a value, since the text may be JSON with its line breaks written out. */
const BARE = /[!#-&(-;=?-[\]-_a-~]+/y;
const PARAMETER = /[!#-&(-;=?-[\]-_a-~]+?(?=[&;,][\w-]{1,30}=|[^!#-&(-;=?-[\]-_a-~]|$)/y;
const LINE = /[^\n\\"']+/y;
const LONGEST_QUOTED = 400;
/** A pattern that V8 has not optimised takes stack for each character of a run. */
const LONGEST_RUN = 100_000;
/** Each takes time. A text with more is not read on, and its rest counts as one credential. */
const MOST_NAMES = 100_000;

const PLACEHOLDER =
  /^(?:[<[{(]|\$[{(]|\$[A-Za-z_]+$|%[\w(]+[%)]|%s$|[*xX•.…_-]+$|your[-_ ]|(?:~|\.{1,2})\/|(?:\/[a-z_.-]+){2}|\w+:\/\/)/;
const KEYWORD = anyOf(`true false null none nil undefined yes no on off string str bytes number boolean bool text any
  unknown object required optional hidden redacted empty missing invalid incorrect await new function`);
const VARIABLE = /^[A-Z]+(?:_[A-Z]+\d?)+$/;
const WORDS = /^[\W_]?[a-z]{0,20}(?:-?[A-Z][a-z]{1,20}){1,8}$|^[\d.]+$/;
const EXPRESSION = /^[!&*@]?[A-Za-z_$][\w$]*(?:\??\.[\w$]+|::\w+|->\w+)*[([]|^\/\^/;
const MEMBER = /^@?(?:[A-Za-z_$]{1,30}\d{0,2}(?:\??\.|::|->))+[A-Za-z_$]{1,40}\d{0,2}!?$/;

function wordsOf(name: string): string[] {
  return name
    .replace(/(?<=[a-z\d])(?=[A-Z][a-zA-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, " ")
    .toLowerCase()
    .split(/[ _-]+/)
    .filter(Boolean);
}

const isEnvironmental = (name: string) => /^[A-Z][A-Z\d_]+$/.test(name);

/** Whether a name says that its value only marks a place or a record, as a pagination token does. */
export const namesHandle = (name: string) => HANDLE.test(wordsOf(name).at(-2) ?? "") || /cursor$/i.test(name);

function kindOf(name: string, inEnvironment: boolean): Kind | undefined {
  const words = wordsOf(name);
  const at = words.findLastIndex((word) => PASSWORD.test(word) || KEY.test(word) || /^(?:key|cookie)$/.test(word));
  const [before = "", word = ""] = [words[at - 1], words[at]];
  if (at < 0 || words.slice(at + 1).some((later) => ABOUT.test(later))) return undefined;
  if (word === "cookie") return at === words.length - 1 ? "cookie" : undefined;
  // `PASS` alone is a test's result.
  if (word === "pass" || word === "pwd") return name !== "PASS" && before !== "boarding" ? "password" : undefined;
  if (PASSWORD.test(word)) return "password";
  if (HANDLE.test(before) || (RECORD.test(before) && !inEnvironment)) return undefined;
  return word !== "key" || KEY_PURPOSE.test(before) || (at > 0 && inEnvironment) ? "key" : undefined;
}

const isMixed = (value: string) => /\d/.test(value) && /[a-z]/i.test(value);

/** How a value stands in its text: where only a literal can, where code can too, or amid prose. */
type Setting = "literal" | "line" | "code" | "prose";

function isCredential(value: string, kind: Kind, setting: Setting): boolean {
  if (PLACEHOLDER.test(value) || KEYWORD.test(value.toLowerCase()) || VARIABLE.test(value)) return false;
  if (setting !== "literal" && (EXPRESSION.test(value) || MEMBER.test(value))) return false;
  if (setting === "prose")
    return isMixed(value) && !/\s|\.[a-z]{1,4}(?::\d+)*$/.test(value) && value.length >= (kind === "password" ? 7 : 16);
  if (kind !== "password") {
    const isName = setting === "literal" ? WORDS.test(value) : /^[A-Za-z_$]+\d{0,2}$/.test(value);
    return !/\s/.test(value) && !isName && value.length >= (isMixed(value) ? 10 : 16);
  }
  // A sentence under such a name is a label or an error message.
  if (/\s/.test(value)) return !/[Pp]ass|[Ss]ecret|^\p{Lu}\p{Ll}* |^[\s,+)]/u.test(value);
  if (setting === "literal") return value.length >= 4;
  if (/^[A-Za-z_$]+$/.test(value)) return setting === "line" && value.length >= 6 && !/_|pass|secret/i.test(value);
  return value.length >= 6;
}

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

const runAt = (pattern: RegExp, text: string, at: number) =>
  matchAt(pattern, text.slice(at, at + LONGEST_RUN), 0)?.[0] ?? "";

function quotedAt(text: string, from: number, quote: string): string | undefined {
  const near = text.slice(from, from + LONGEST_QUOTED);
  let end = near.indexOf(quote);
  while (end > 0 && near[end - 1] === "\\" && near[end - 2] !== "\\") end = near.indexOf(quote, end + 1);
  return end < 0 || /\n|\\n/.test(near.slice(0, end)) ? undefined : near.slice(0, end);
}

/** A value without quotes ends before the next parameter, and before the punctuation around it. */
function bareAt(text: string, from: number, standsAlone: boolean): { value: string; read: number } {
  const run = runAt(standsAlone ? BARE : PARAMETER, text, from);
  let end = run.length;
  while (end > 0 && ",;.:)]}".includes(run.charAt(end - 1))) end--;
  return { value: run.slice(0, end), read: run.length };
}

function* cookiesAt(text: string, from: number, line: string): Generator<Span> {
  for (const { 0: value, index } of line.matchAll(/(?<==)[^;\s]{12,}/g))
    if (isMixed(value) && !PLACEHOLDER.test(value) && !/^domain=$/i.test(text.slice(from + index - 7, from + index)))
      yield { from: from + index, to: from + index + value.length };
}

export function* namedCredentials(text: string): Generator<Span> {
  let names = 0;
  for (let at = 0, end = matchAt(NAME_END, text, 0); end; end = matchAt(NAME_END, text, at)) {
    at = end.index + end[0].length;
    if (++names > MOST_NAMES) return yield { from: at, to: text.length };
    const link = matchAt(LINK, text, at);
    if (!link) continue;
    const start = /^\w/.test(end[0]) ? (matchAt(NAME_START, text, end.index)?.[1] ?? "") : "";
    const escaped = text[end.index - start.length - 1] === "\\";
    const name = (start + end[0]).slice(Number(escaped));
    const loose = link[1] !== undefined && !name.startsWith("--");
    // Prose parts the words of a name with spaces.
    const spaced = /[a-z]{1,20} $/i.exec(text.slice(Math.max(0, end.index - 20), end.index))?.[0] ?? "";
    const inEnvironment = isEnvironmental(name) && !loose && !link[0].includes(" =");
    const kind = kindOf(/^(?:key|token)$/i.test(name) ? spaced + name : name, inEnvironment);
    if (!kind || (loose && (/^pass$/i.test(name) || (link[0].includes(",") && !isEnvironmental(name))))) continue;

    const [opening = "", quote, scheme] = matchAt(OPENING, text, at + link[0].length) ?? [];
    const from = at + link[0].length + opening.length;
    if (kind === "cookie") {
      const line = loose ? "" : runAt(LINE, text, from);
      yield* cookiesAt(text, from, line);
      if (line.includes("=")) at = from + line.length;
      continue;
    }
    const exported = inEnvironment && link[0] === "=";
    const quoted = quote ? quotedAt(text, from, quote) : undefined;
    const { value, read } = quoted === undefined ? bareAt(text, from, exported) : { value: quoted, read: 0 };
    const endsLine = /^(?:\r?\n|\\[rn]| +#|$)/.test(text.slice(from + value.length, from + value.length + 4));
    const isFlag = name.startsWith("--") && !value.startsWith("-") && (link[0] === "=" || !/^[a-z]+$/i.test(value));
    const isLiteral = quoted !== undefined || scheme !== undefined || exported || isFlag || link[0] === ">";
    const setting = loose ? "prose" : isLiteral ? "literal" : endsLine ? "line" : "code";
    // A quote that nothing closes ends the text before it, as in a prompt for a password.
    const found =
      (!quote || quoted !== undefined || read > LONGEST_QUOTED) &&
      isCredential(value.slice(0, LONGEST_QUOTED), kind, setting);
    if (found) yield { from, to: from + value.length };
    // Nothing long is read twice.
    if (found || read > LONGEST_QUOTED) at = from + Math.max(read, value.length);
  }
}
