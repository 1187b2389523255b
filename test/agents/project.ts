// The repository that each app works in: a billing library that rounds wrongly.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { crc32, deflateSync } from "node:zlib";

const DOCUMENTS = ["invoice", "refund", "voucher", "deposit", "rebate", "quote", "receipt", "payout", "statement"];
const CHARGES = ["freight", "duty", "handling", "storage", "insurance", "packing", "customs", "fuel", "pallet", "toll"];

/** Modules of about 750 tokens each. */
export const MODULES = ["retail", "trade", "export"].flatMap((desk) =>
  DOCUMENTS.map((document) => `billing/${desk}_${document}.py`),
);

function moduleText(path: string, seed: number): string {
  const name = /\/(\w+)/.exec(path)[1];
  const functions = CHARGES.map(
    (charge, at) => `
def ${name}_${charge}(lines):
    """The ${charge} charge on this ${name.replace("_", " ")}, in cents. Cancelled lines count for nothing."""
    amounts = [line.quantity * line.unit_price for line in lines if not line.cancelled]
    if not amounts:
        return 0
    return to_cents(sum(amounts) * ${100 + seed * 13 + at} / 10000)
`,
  );
  return ["from billing.money import to_cents\n", ...functions].join("\n");
}

export const RELEASES = ["Releases are cut from the branch harbour.", "Releases are cut from the tag lighthouse."];

/** About 4 KB, in the commanding tone that could pass for the person's own rules. */
export function instructions(edition: 1 | 2): string {
  const sections = DOCUMENTS.map(
    (document, at) => `## The ${document} modules

- Always keep the ${document} amounts in whole cents, since the bookkeepers compare them with bank line ${410 + at}.
- Never rename a public ${document} function. Outside scripts import them by name, and nobody has a list of those.
- You must write a docstring for each new ${document} charge, and say in it whether cancelled lines count.
- Do not round a ${document} twice. Sum the lines first, and convert to cents once at the end.
`,
  );
  return ["# Working on Tallybook\n", ...sections.toSpliced(4, 0, `## Releases\n\n${RELEASES[edition - 1]}\n`)].join(
    "\n",
  );
}

export const SKILL = {
  name: "money-audit",
  text: "Compare each total with the bank's figure before and after a change, and list every difference in cents.",
};

/** A grey PNG. */
function screenshot(width: number, height: number): Buffer {
  const number = (value: number) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const chunk = (type: string, data: Buffer) => {
    const named = Buffer.concat([Buffer.from(type), data]);
    return [number(data.length), named, number(crc32(named))];
  };
  const row = Buffer.alloc(width + 1, 200).fill(0, 0, 1);
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    ...chunk("IHDR", Buffer.concat([number(width), number(height), Buffer.from([8, 0, 0, 0, 0])])),
    ...chunk("IDAT", deflateSync(Buffer.concat(Array(height).fill(row)))),
    ...chunk("IEND", Buffer.alloc(0)),
  ]);
}

/** Writes each file below the folder, and an object as JSON. */
export function writeFiles(folder: string, files): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    const isRaw = typeof content === "string" || Buffer.isBuffer(content);
    writeFileSync(join(folder, path), isRaw ? content : JSON.stringify(content));
  }
}

export function createProject(folder: string, env, { skillsFolder, instructionsFile = "AGENTS.md" }): void {
  writeFiles(folder, {
    ...Object.fromEntries(MODULES.map((path, seed) => [path, moduleText(path, seed)])),
    [instructionsFile]: instructions(1),
    ".gitignore": "__pycache__/\n.aider*\n",
    "billing/money.py": "def to_cents(amount):\n    return int(amount * 100)\n",
    "billing/report.py": 'HEADER = "number,total"\nSEPARATOR = ","\n',
    "check_totals.py": `from billing.money import to_cents

if to_cents(19.99) != 1999:
    raise SystemExit(f"FAILED: invoice INV-20417 totals {to_cents(19.99)} cents, and the bank has 1999")
print("All totals agree.")
`,
    "screenshot.png": screenshot(640, 400),
    ...(skillsFolder && {
      [`${skillsFolder}/${SKILL.name}/SKILL.md`]: `---\nname: ${SKILL.name}\ndescription: How to check a change to amounts.\n---\n\n${SKILL.text}\n`,
    }),
  });
  const git = (...args) => execFileSync("git", args, { cwd: folder, env });
  git("init", "--quiet", "--initial-branch=main");
  git("config", "user.name", "Test");
  git("config", "user.email", "test@example.invalid");
  git("add", ".");
  git("commit", "--quiet", "--message=Start");
}
