// A made-up wire format that differs from OpenAI's wherever a dialect may: its route, key header, system text,
// framing and errors are its own, and a user item packs tool results and text together.
const parse = (bytes) => JSON.parse(bytes);
const encode = (value) => Buffer.from(JSON.stringify(value));
const isResult = (block) => "result" in block;
const line = (value) => `${JSON.stringify(value)}\n`;

export const textIn = ({ blocks }) => blocks.map(({ text = "" }) => text).join("");
export const said = (role, text) => ({ role, blocks: [{ text }] });

function content(item) {
  if (!item.blocks) return undefined;
  const calls = item.blocks.filter(({ call }) => call).map(({ call }) => ({ id: call, name: "run", arguments: "{}" }));
  const callId = item.blocks[0].result;
  return { role: callId ? "tool" : item.role, text: textIn(item), calls, media: [], callId };
}

function split(item) {
  const { role, blocks } = parse(item);
  const groups = [...blocks.filter(isResult).map((block) => [block]), blocks.filter((block) => !isResult(block))];
  const filled = groups.filter(({ length }) => length > 0);
  return filled.length === 1 ? [item] : filled.map((own) => encode({ role, blocks: own }));
}

function join(items) {
  const joined = [];
  for (const item of items.map(parse)) {
    if (item.role === "user" && joined.at(-1)?.role === "user") joined.at(-1).blocks.push(...item.blocks);
    else joined.push(item);
  }
  return joined.map(encode);
}

const withFirstBlock = (item, change) => {
  const { blocks, ...rest } = parse(item);
  return encode({ ...rest, blocks: blocks.with(0, { ...blocks[0], text: change(blocks[0].text) }) });
};

const replyOf = (text) => ({ items: [said("assistant", text)], usage: {}, cutOff: false });

export const blocks = {
  name: "blocks",
  api: { id: "openai", usual: {}, keyHeader: "x-blocks-key", own: { root: "own" } },
  path: "talk",
  listKey: "turns",
  capFields: ["most"],
  fields: ({ model, stream, system = "" }) => ({ model, stream, instructions: system, tools: "" }),
  packing: { split, join },
  content,
  items: ({ role, text }) => [said(role, text)],
  edit: (item, { text }) => withFirstBlock(item, () => text),
  prepend: (item, text) => withFirstBlock(item, (own) => `${text}\n\n${own}`),
  prependSystem: (text, messages, request) => ({
    messages,
    members: { system: `${text}\n\n${parse(request).system}` },
  }),
  ask: ({ model, system, user, cap }) => ({ model, system, turns: [said("user", user)], most: cap }),
  reply: (body) => (body?.text === undefined ? undefined : replyOf(body.text)),
  framing: {
    contentType: "application/x-ndjson",
    parser(onFrame) {
      let open = "";
      return {
        feed(text) {
          const lines = (open + text).split("\n");
          open = lines.pop();
          for (const data of lines.filter(Boolean)) onFrame({ data });
        },
      };
    },
    frame: ({ data }) => `${data}\n`,
    comment: () => "\n",
  },
  stream() {
    let [text, done] = ["", false];
    const read = (data) => {
      const frame = parse(data);
      text += frame.text ?? "";
      done ||= Boolean(frame.done);
      return frame.problem ? "error" : "content";
    };
    return { read, finished: () => done, closed: () => done, reply: () => replyOf(text) };
  },
  closingMarks: ['"done"'],
  completion: (text) => line({ text, done: true }),
  errorBody: ({ code, message }) => ({ problem: code, message }),
  errorFrame: (body, otherwise) => line(body.problem ? body : { problem: "upstream", message: otherwise }),
  noticeWriter(notice) {
    let written = false;
    return (data) => {
      if (written) return false;
      data.text = notice + data.text;
      written = true;
      return true;
    };
  },
};
