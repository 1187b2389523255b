/** What an error body says, with its envelopes taken off. All of it is in lower case. */
export interface ErrorBody {
  /** Prose, without quotes, thousands separators or runs of white space. */
  messages: string[];
  /** The values of `code`, `type` and the like, at any depth. */
  codes: string[];
  /** The request fields that it blames. */
  fields: string[];
  /** Whole numbers by key, such as `n_ctx`. */
  figures: Map<string, number>;
}

/** Bodies up to this size are parsed, since an echoed prompt can only be left out by structure. */
const MAX_PARSED = 1024 * 1024;
const MAX_MESSAGE = 4096;
const MAX_PROSE = 16_384;
const MAX_VALUES = 2000;
const MAX_DEPTH = 16;

const CODE_KEY = /^(?:(?:\w*_)?(?:error_?)?(?:code|type)|status|reason|(?:native_)?finish_reason)$/;
/** Keys that hold the caller's words or the model's, not the server's. */
const ECHO_KEY =
  /^(?:inputs?|input_value|prompt|messages|content|text|request|request_body|payload|instructions|output|delta|tools|arguments|value|received|failed_generation|flagged_input|stack|traceback)$/;
/** The same in prose: a Python or JSON dump of the offending value runs from here on. */
const ECHO_START =
  /[{,]\s{0,16}\\{0,3}['"](?:input|content|prompt|messages|failed_generation)\\{0,3}['"] ?: ?|\binput_value=|\bmessages: `?\[/i;

export function readErrorBody(body: string): ErrorBody {
  const said: ErrorBody = { messages: [], codes: [], fields: [], figures: new Map() };
  let valuesLeft = MAX_VALUES;
  let proseLeft = MAX_PROSE;
  let parseLeft = 2 * MAX_PARSED;

  function visit(value: unknown, key: string, depth: number): void {
    if (valuesLeft-- <= 0 || depth > MAX_DEPTH) return;
    if (typeof value === "string") visitText(value, key, depth);
    else if (typeof value === "number") visitNumber(value, key);
    else if (Array.isArray(value)) visitList(value.slice(0, 32), key, depth);
    else if (typeof value === "object" && value !== null) visitObject(value, depth);
  }

  function visitList(items: unknown[], key: string, depth: number): void {
    // Pydantic gives the blamed field as a path.
    if (key === "loc")
      visit(items.filter((step) => typeof step === "string" && step !== "body").join("."), "param", depth);
    else for (const item of items) visit(item, key, depth + 1);
  }

  function visitObject(object: object, depth: number): void {
    for (const [name, value] of Object.entries(object)) {
      if (valuesLeft <= 0) return;
      const key = name.slice(0, 64).toLowerCase();
      if (!ECHO_KEY.test(key)) visit(value, key, depth + 1);
    }
  }

  function visitNumber(value: number, key: string): void {
    if (CODE_KEY.test(key)) said.codes.push(String(value));
    else if (Number.isSafeInteger(value) && value > 0) said.figures.set(key, value);
  }

  function visitText(text: string, key: string, depth: number): void {
    if (key === "param") said.fields.push(text.slice(0, 200).toLowerCase());
    else if (CODE_KEY.test(key) && /^[\w.-]{1,80}$/.test(text)) said.codes.push(text.toLowerCase());
    else {
      // Gateways quote the upstream's body, alone or in the middle of a sentence.
      const nested = text.length <= Math.min(MAX_PARSED, parseLeft) ? splitAtJson(text) : undefined;
      parseLeft -= Math.min(text.length, MAX_PARSED);
      addProse(nested?.around ?? text);
      if (nested) visit(nested.json, "", depth + 1);
    }
  }

  function addProse(text: string): void {
    const head = text.slice(0, Math.min(MAX_MESSAGE, proseLeft));
    const echo = head.search(ECHO_START);
    const message = normalise(echo < 0 ? head : head.slice(0, echo));
    proseLeft -= message.length;
    if (message) said.messages.push(message);
  }

  visit(body, "", 0);
  return said;
}

function splitAtJson(text: string): { json: unknown; around: string } | undefined {
  const [start, end] = /^\s*\[\s*[{"]/.test(text.slice(0, 64))
    ? [text.indexOf("["), text.lastIndexOf("]") + 1]
    : [text.indexOf("{"), text.lastIndexOf("}") + 1];
  if (start < 0 || end <= start || ECHO_START.test(text.slice(0, start))) return undefined;
  try {
    return { json: JSON.parse(text.slice(start, end)), around: `${text.slice(0, start)} ${text.slice(end)}` };
  } catch {
    return undefined;
  }
}

function normalise(text: string): string {
  return text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\\u003e|&gt;/g, ">")
    .replace(/\\u003c|&lt;/g, "<")
    .replace(/https?:\/\/[^\s"']+|\\n|[{}]/g, " ")
    .replace(/[`'"’‘“”\\*]/g, "")
    .replace(/\s+/g, " ")
    .replace(/(?<![\d[]|\d[,_.])\d{1,3}(?:[,_]\d{3}){1,3}(?!\d)/g, (figure) => figure.replace(/\D/g, ""))
    .trim();
}
