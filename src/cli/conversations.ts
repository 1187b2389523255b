import { randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { type Archive, describeConversation } from "../archive/archive.js";
import { readImportFile } from "../archive/import-file.js";
import { searchMessages } from "../archive/search/matches.js";
import { InputError, whyUnreadable } from "../errors.js";
import type { Conversation } from "../history/conversation.js";
import { oneLine } from "../history/text.js";
import { ANONYMOUS, tenantListed, tenantWritten } from "../tenants.js";
import type { Options } from "./options.js";
import { figure, printable, show, table } from "./table.js";
import { withArchive } from "./with-archive.js";

type Given = Options & { tenant?: string; id?: string; at?: string; output?: string; limit?: number; turn?: string };

const LIST_HINT = "`pleat conversations list` shows those that there are.";
const READER_WAIT_MS = 10_000;
const POLL_MS = 100;
const TITLE_CHARS = 40;

const tenantOf = ({ tenant }: Given) => (tenant === undefined ? undefined : tenantWritten(tenant));
const freshId = (kind: string) => `${kind}-${randomBytes(4).toString("hex")}`;
const minute = (time: string) => time.slice(0, 16).replace("T", " ");

async function named(archive: Archive, id: string, options: Given): Promise<Conversation> {
  return theOne(await archive.list({ tenant: tenantOf(options), id }), id);
}

function theOne<T extends { tenant: string }>(found: T[], id: string, hint = LIST_HINT): T {
  if (found.length > 1)
    throw new InputError(
      `Several tenants have a conversation "${id}". Name one with --tenant: ${found.map(({ tenant }) => tenantListed(tenant)).join(", ")}.`,
    );
  if (!found[0]) throw new InputError(`There is no conversation "${id}". ${hint}`);
  return found[0];
}

export function list(options: Given): Promise<void> {
  return withArchive(options, async (archive) => {
    const found = (await archive.list({ tenant: tenantOf(options), limit: options.limit })).map(describeConversation);
    const rows = found.map((c) => [
      c.id,
      tenantListed(c.tenant),
      c.model,
      minute(c.updatedAt),
      figure(c.messages),
      figure(c.compactions),
      oneLine(c.title ?? "", TITLE_CHARS),
    ]);
    const head = ["ID", "TENANT", "MODEL", "UPDATED (UTC)", "MESSAGES", "COMPACTIONS", "TITLE"];
    show(options, found, rows.length > 0 ? table([head, ...rows], 4, 6) : "No conversations are stored here.");
  });
}

export function showOne(id: string, options: Given): Promise<void> {
  return withArchive(options, async (archive) => {
    const conversation = await named(archive, id, options);
    if (options.turn !== undefined) return printRequest(archive, conversation, options.turn);
    const described = await archive.describe(conversation);
    const { checkpoints, ...facts } = { ...described, tenant: tenantListed(described.tenant) };
    const rows = checkpoints.map((c) => [
      c.id,
      c.kind,
      c.trigger,
      minute(c.createdAt),
      c.successor ?? "-",
      figure(c.messages),
      figure(c.tokens),
    ]);
    const text = [
      table(Object.entries(facts).flatMap(([name, value]) => (value === null ? [] : [[name, String(value)]]))),
      ...(rows.length > 0
        ? [table([["CHECKPOINT", "KIND", "TRIGGER", "MADE (UTC)", "SUCCESSOR", "FOLDS", "TOKENS"], ...rows], 5)]
        : []),
      ...checkpoints.slice(-1).map((latest) => latest.text),
    ];
    show(options, described, text.join("\n\n"));
  });
}

/** A pipe gets the very bytes. A terminal would obey some of them. */
async function printRequest({ turns }: Archive, conversation: Conversation, number: string): Promise<void> {
  const body = await turns.request(conversation, await turns.numbered(conversation, number));
  process.stdout.write(process.stdout.isTTY ? `${printable(body.toString().replaceAll("\r", ""))}\n` : body);
}

export function search(words: string[], options: Given): Promise<void> {
  return withArchive(options, async (archive) => {
    const limit = options.limit ?? 50;
    const hits: {
      id: string;
      title: string | null;
      tenant: string;
      position: number;
      role: string;
      excerpt: string;
    }[] = [];
    const conversations = await archive.list({ tenant: tenantOf(options), id: options.id });
    const textless = conversations.some(({ lacksText }) => lacksText);
    for (const conversation of conversations) {
      const { id, title, tenant } = describeConversation(conversation);
      for (const { message, before, hit, after } of searchMessages(
        await archive.messages(conversation),
        words.join(" "),
      ).slice(0, limit - hits.length))
        hits.push({
          id,
          title,
          tenant,
          position: message.position + 1,
          role: message.role,
          excerpt: before + hit + after,
        });
      if (hits.length === limit) break;
    }
    const rows = hits.map(({ id, position, role, excerpt }) => [id, `#${position}`, role, excerpt]);
    const more = hits.length === limit ? `\nThese are the first ${limit}. --limit shows more.` : "";
    const none = textless ? " Those sent while pleat.transcripts was off were not stored." : "";
    show(options, hits, rows.length > 0 ? table(rows) + more : `No message holds all of these words.${none}`);
  });
}

export function exportOne(id: string, options: Given): Promise<void> {
  return withArchive(options, async (archive) => {
    const text = await archive.export(await named(archive, id, options), options);
    const { output } = options;
    if (output === undefined) return void process.stdout.write(text);
    await writeFile(output, text, { mode: 0o600 }).catch((error: unknown) => {
      throw new InputError(`${output} cannot be written: ${whyUnreadable(error)}.`);
    });
  });
}

export async function importFile(file: string, options: Given): Promise<void> {
  const imported = await readImportFile(file);
  return withArchive(options, async (archive) => {
    const id = options.id ?? imported.id ?? freshId("import");
    const made = await archive.import(imported, tenantOf(options) ?? ANONYMOUS, id);
    const caveat = options.tenant ? "" : " That is whoever sends no key; --tenant names another.";
    show(
      options,
      describeConversation(made),
      `Imported ${figure(made.head.length)} messages as "${made.id}", for the tenant ${tenantListed(made.tenant)}.${caveat}`,
    );
  });
}

export function branch(id: string, checkpoint: string | undefined, options: Given): Promise<void> {
  return withArchive(options, async (archive) => {
    const source = await named(archive, id, options);
    const made = await archive.branch(source, checkpoint ?? options.at ?? "latest", options.id ?? freshId("branch"));
    const text = `Branched "${made.id}" with ${figure(made.head.length)} messages. Go on with the headers x-conversation-id: ${made.id} and x-pleat-history: stored.`;
    show(options, describeConversation(made), text);
  });
}

export function erase(id: string, options: Given & { successors?: boolean }): Promise<void> {
  return withArchive(options, async ({ eraser }) => {
    const withSuccessors = options.successors ?? false;
    const lineages = await eraser.lineages(tenantOf(options), id);
    const erasable = lineages.filter(({ conversation }) => conversation || withSuccessors);
    const hint = lineages.length > 0 ? "--successors erases those that /new started under it." : LIST_HINT;
    const answer = await eraser.eraseLineage(theOne(erasable, id, hint), withSuccessors);
    await outwaitReaders(eraser);
    const successors = answer.successors?.map((successor) => `"${successor.id}"`).join(", ");
    const fate = withSuccessors ? "Also deleted" : "Still stored, unless you repeat this with --successors";
    show(options, answer, `Deleted "${id}".${successors ? ` ${fate}, from /new: ${successors}.` : ""}`);
  });
}

/** There may be no server to clear the files once this command has ended. */
async function outwaitReaders(eraser: Archive["eraser"]): Promise<void> {
  if (await eraser.purge()) return;
  console.error("Another program is reading the database, which keeps the text in its files. Waiting for it to end.");
  for (let waited = 0; waited < READER_WAIT_MS; waited += POLL_MS) {
    await sleep(POLL_MS);
    if (await eraser.purge()) return;
  }
  console.error(
    "It is still reading. Once it has ended, a running server clears the files. Without one, run `pleat conversations list`.",
  );
}
