// The shapes that only Messages has, for generated conversations. Thinking is left for the upstream to sign.
import { BIG, filler, seeded } from "./histories.js";
import { blocksOf, isThinking } from "./messages-prompt.js";
import { compactionBlock } from "./messages-rules.js";

const IMAGE = { type: "image", source: { type: "base64", media_type: "image/png", data: "iVBO".repeat(5000) } };
const PDF = { type: "document", source: { type: "base64", media_type: "application/pdf", data: "JVBE".repeat(500) } };
export const INTERRUPTION = "And mind the tests.";
export const SERVER_TOOLS = [{ type: "web_search_20250305", name: "web_search" }];

const text = (words: string) => ({ type: "text", text: words });

/** `marked` puts a word of its own before a text, and `chance` draws. */
export function messagesTurn({ asked, image, note, rounds, answer }, marked, chance) {
  const [items, setsEffort] = [[], chance(0.15)];
  const maybe = (odds, make) => (chance(odds) ? [make()].flat() : []);
  const newId = (prefix) => prefix + marked("").trim().replace("mark", "");
  const page = () => ({
    type: "document",
    source: { type: "text", media_type: "text/plain", data: marked(filler(60)) },
  });
  const novel = () => ({ type: "novel", words: marked("Unheard of."), serial: BIG });
  const reminder = () => text(`<system-reminder>${marked("A file changed.")}</system-reminder>`);
  const say = (role, blocks) => {
    const plain = blocks.length === 1 && blocks[0].type === "text" && chance(0.5);
    items.push({
      role,
      content: plain ? blocks[0].text : blocks,
      ...(role === "user" && chance(0.1) && { novel: BIG }),
    });
  };

  /** The result of a server tool that the message before left open. */
  let owed = [];
  const search = () => {
    const id = newId("srvtoolu");
    const found = { type: "web_search_result", url: "https://example.com", encrypted_content: marked(filler(80)) };
    return [
      { type: "server_tool_use", id, name: "web_search", input: { query: marked("Tides.") } },
      { type: "web_search_tool_result", tool_use_id: id, content: [found] },
    ];
  };
  const opening = () => [
    ...(owed.length > 0 ? owed.splice(0) : maybe(0.02, () => compactionBlock(marked(filler(50))))),
    ...maybe(0.4, () => ({ type: "thinking", thinking: chance(0.3) ? "" : marked(filler(30)) })),
    ...maybe(0.05, () => ({ type: "redacted_thinking" })),
    ...maybe(0.1, search),
    ...maybe(0.05, novel),
  ];
  const leftOpen = () => {
    const [call, result] = search();
    owed = [result];
    return call;
  };
  const reply = (blocks) => {
    if (setsEffort)
      items.push({ role: "system", content: [], output_config: { effort: chance(0.5) ? "low" : "high" } });
    if (chance(0.08)) say("assistant", [...opening(), leftOpen()]);
    say("assistant", [...opening(), ...blocks()]);
  };
  const resultOf = ({ id }, output) => {
    const attached = [...maybe(0.06, () => IMAGE), ...maybe(0.02, () => PDF), ...maybe(0.06, page)];
    const head = { type: "tool_result", tool_use_id: id };
    if (chance(0.05)) return head;
    const content = attached.length > 0 || chance(0.3) ? [text(marked(output)), ...attached] : marked(output);
    return { ...head, content, ...(chance(0.1) && { is_error: true }), ...(chance(0.1) && { novel: BIG }) };
  };

  say("user", [
    ...maybe(0.2, reminder),
    ...maybe(0.05, page),
    text(marked(asked)),
    ...(image ? [IMAGE] : []),
    ...maybe(0.05, novel),
  ]);
  if (note) say("system", [text(marked("A note."))]);
  for (const round of rounds) {
    const calls = round.map(({ given }) => ({
      type: "tool_use",
      id: newId("toolu"),
      name: "run",
      input: { given: marked(given), serial: BIG },
    }));
    reply(() => [...maybe(0.4, () => text(marked("On it."))), ...maybe(0.1, leftOpen), ...calls]);
    const results = calls.map((call, n) => resultOf(call, round[n].output));
    if (chance(0.2)) results.reverse();
    if (results.length > 1 && chance(0.1)) say("user", [results.shift()]);
    const free = owed.length === 0;
    say("user", [
      ...results,
      ...maybe(free && 0.2, reminder),
      ...maybe(free && 0.15, () => text(marked(INTERRUPTION))),
    ]);
    if (chance(free && 0.08)) say("system", [text(marked("A note."))]);
  }
  const citing = (citation) => ({ ...text(marked("It says so.")), citations: [{ ...citation, cited_text: "Tides." }] });
  reply(() => [
    ...maybe(0.08, () => [...search(), citing({ type: "web_search_result_location", url: "https://example.com" })]),
    ...maybe(0.08, () => citing({ type: "char_location", document_index: 0 })),
    text(marked(answer)),
  ]);
  return items;
}

/** The body with up to four cache marks at places that the seed picks, the one-hour ones first. */
export function withMarks(given, seed: number) {
  const random = seeded(seed);
  const body = JSON.parse(JSON.stringify(given));
  const inner = (block) => (block.type === "tool_result" && Array.isArray(block.content) ? block.content : []);
  body.system = blocksOf(body.system);
  if (random() < 0.7) body.messages.at(-1).content = blocksOf(body.messages.at(-1).content);
  const blocks = body.messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  const usable = blocks.filter((block) => !isThinking(block)).flatMap((block) => [...inner(block), block]);
  const places = [...body.tools, ...body.system, ...usable, body];
  // Clients favour the two ends.
  const pick = () =>
    [0, 1, places.length - 2, places.length - 1][Math.floor(random() * 8)] ?? Math.floor(random() * places.length);
  const picked = [...new Set(Array.from({ length: Math.floor(random() * 7) }, pick))].slice(0, 4).sort((a, b) => a - b);
  const lasting = random() * 4 - 1;
  for (const [n, at] of picked.entries())
    places[at].cache_control = { type: "ephemeral", ...(n < lasting && { ttl: "1h" }) };
  return body;
}
