// One message: who speaks, and all that it holds.
import type { Child } from "hono/jsx";
import { hitsIn } from "../archive/search/matches.js";
import { type Displayed, itemTypeOf, refusalIn } from "../dialects/display.js";
import type { Content, ToolCall } from "../history/message.js";
import { members, skipValue } from "../json/bytes.js";
import { isObject, parseJson, unescaped } from "../json/values.js";
import { CutText, Marked } from "./text.js";

/** Past this many, a call's arguments are shown as they came. */
const MOST_ARGUMENTS = 40;

interface Subject {
  message: Displayed;
  /** What the client sent, where the model got less. */
  original?: Content | undefined;
  /** Words to highlight. With `isTarget`, the page opens at the first. */
  query?: string | undefined;
  isTarget?: boolean;
}

/** A call's arguments by name, each string without its JSON escapes. Other values stay as written, long numbers too. */
function argumentsOf({ arguments: text }: ToolCall): [name: string, value: string][] {
  const parsed = parseJson(text);
  if (!isObject(parsed) || Object.keys(parsed).length > MOST_ARGUMENTS) return [["", text]];
  const bytes = Buffer.from(text);
  try {
    return [...members(bytes)].map(({ key, valueAt }) => {
      const value = unescaped(bytes.toString("utf8", valueAt, skipValue(bytes, valueAt)));
      return [String(key), value.startsWith('"') ? value.slice(1, -1) : value];
    });
  } catch {
    // It nests deeper than the scanner goes.
    return [["", text]];
  }
}

export function Speaker(props: { message: Content; call?: ToolCall | undefined; children?: Child }) {
  const { message, call, children } = props;
  const { role, name, callId } = message;
  const answered = role === "tool" && (call?.name ?? name);
  return (
    <div class="row soft speaker">
      <b>{answered ? `result of ${answered}` : name ? `${role} (${name})` : role}</b>
      {callId && callId !== answered && <code>{callId}</code>}
      {children}
    </div>
  );
}

export function MessageBody({ message, original, query, isTarget = false }: Subject) {
  const { text, reasoning, calls, media, opaque, role } = message;
  let awaitsTarget = isTarget;
  const shown = (own: string, whole: string | undefined, code: boolean) => {
    const marks = query ? hitsIn(own, query) : [];
    if (marks.length === 0) return <CutText sent={own} original={whole ?? own} code={code} />;
    const first = awaitsTarget;
    awaitsTarget = false;
    return (
      <pre class={code ? "code" : undefined}>
        <Marked text={own} marks={marks} isTarget={first} />
      </pre>
    );
  };
  const refusal = refusalIn(message);
  return (
    <>
      {reasoning && (
        <details open={query ? hitsIn(reasoning, query).length > 0 : false}>
          <summary class="soft">Reasoning</summary>
          {shown(reasoning, original?.reasoning, false)}
        </details>
      )}
      {shown(text, original?.text, role === "tool")}
      {refusal && (
        <div class="refusal">
          <span class="tag warn">refusal</span> {shown(refusal, undefined, false)}
        </div>
      )}
      {calls.map((call, at) => {
        const whole = new Map(original?.calls[at] && argumentsOf(original.calls[at]));
        return (
          <div class="call">
            <div class="row soft">
              <span>
                calls <b>{call.name}</b>
              </span>
              {call.id !== call.name && <code>{call.id}</code>}
            </div>
            <dl>
              {argumentsOf(call).map(([name, value]) => (
                <>
                  <dt>{name}</dt>
                  <dd>{shown(value, whole.get(name), true)}</dd>
                </>
              ))}
            </dl>
          </div>
        );
      })}
      {media.map(({ kind, name }) => (
        <div class="soft">[{name ? `${kind}: ${name}` : kind}]</div>
      ))}
      {opaque && <div class="soft">[{itemTypeOf(message) || "an item"} that only the provider can read]</div>}
      {!(text || reasoning || refusal || opaque || original?.text) && calls.length + media.length === 0 && (
        <div class="soft">[empty]</div>
      )}
    </>
  );
}
