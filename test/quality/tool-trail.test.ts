import { expect, test } from "vitest";
import { answer, call, reply, shell, stateAfter } from "../support/work.js";

const PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+cat y > z\n*** Delete File: b.py\n*** End Patch";
const block = (path: string) => `${path}\n\`\`\`python\n<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE\n\`\`\`\n`;
const failuresAfter = async (...messages) => (await stateAfter(...messages)).failures;

test.each([
  ["sed -n '1,80p' a.py; head -n 20 b.py | wc -l", ["read a.py", "read b.py"]],
  ["cd src && nl -ba 'my file.py' | sed -n 1,9p", ["read src/my file.py"]],
  ["cat > a.py <<'EOF'\nrm b.py\nif x > y: pass\nEOF\ntail -5 c.log", ["changed a.py", "read c.log"]],
  ["make 2>&1 >/dev/null | tee -a build.log; echo 'a > b' >> notes.txt", ["changed build.log", "changed notes.txt"]],
  ["sed -i '' -e 's/a/b/' a.py && perl -pi -e 's/a/b/' b.py", ["changed a.py", "changed b.py"]],
  ["git mv a.py lib/ && rm -rf old # and rm new", ["changed lib/a.py", "deleted a.py", "deleted old"]],
  [`apply_patch <<'EOF'\n${PATCH}\nEOF`, ["changed a.py", "deleted b.py"]],
  ["git apply <<EOF\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x\n+y\nEOF", ["changed a.py"]],
  [["bash", "-lc", "FOO=1 sudo cat a.py"], ["read a.py"]],
  [
    ["apply_patch", PATCH],
    ["changed a.py", "deleted b.py"],
  ],
  ['for f in *.py; do cat "$f"; done; python -c "print(1 > 0)"', []],
])("a shell's files: %j", async (command, files) => {
  expect((await stateAfter(shell(command))).files).toEqual(files);
});

test.each([
  ["a free-form patch", call("apply_patch", PATCH), ["changed a.py", "deleted b.py"]],
  [
    "a script",
    call(
      "exec",
      `const p = ${JSON.stringify(PATCH)}; await tools.apply_patch(p); text(await tools.exec_command({cmd: "cat c.py"}))`,
    ),
    ["changed a.py", "deleted b.py", "read c.py"],
  ],
  ["a built-in shell", call("local_shell_call", { action: { type: "exec", command: ["cat", "a.py"] } }), ["read a.py"]],
  ["an editor with commands", call("str_replace_editor", { command: "view", path: "a.py" }), ["read a.py"]],
  [
    "nested tags",
    [
      reply("<read_file><args><file><path>a.py</path></file><file><path>b.py</path></file></args></read_file>"),
      answer("[read_file for 2 files] Result:\nx"),
    ],
    ["read a.py", "read b.py"],
  ],
  [
    "named tags",
    [
      reply("<tool_call>\n<function=write_file>\n<parameter=path>\na.py\n</parameter>\n</function>\n</tool_call>"),
      answer("<tool_response>ok</tool_response>"),
    ],
    ["changed a.py"],
  ],
  [
    "a fenced command",
    [reply("Look.\n```bash\ncat a.py\n```"), answer("<returncode>0</returncode>\n<output>\nx\n</output>")],
    ["read a.py"],
  ],
  ["a command that is only suggested", [reply("Try:\n```bash\nrm a.py\n```"), answer("Is that safe?")], []],
  ["edit blocks", [reply(block("a.py") + block("b.py")), answer("Thanks.")], ["changed a.py", "changed b.py"]],
  [
    "an edit block that did not match",
    [
      reply(block("a.py") + block("b.py")),
      answer("# 1 SEARCH/REPLACE block failed to match!\n\nNo such lines in b.py"),
    ],
    ["changed a.py"],
  ],
  ["a write before a failure", shell("echo x > a.py && pytest && rm b.py", 1, "1 failed"), ["changed a.py"]],
  ["a patch that failed", shell(`apply_patch <<EOF\n${PATCH}\nEOF`, 1, "Failed to find expected lines in a.py"), []],
  ["a file that is not there", shell("test -f a.py && cat a.py", 1), []],
  ["two names for one file", [call("read", { path: "/repo/a.py" }), shell("touch a.py")], ["changed a.py"]],
])("the files of %s", async (_, messages, files) => {
  expect((await stateAfter(messages.flat())).files).toEqual(files);
});

const fields = (output: string, code: number) =>
  `Command: make\nDirectory: (root)\nOutput: ${output}\nError: (none)\nExit Code: ${code}\nSignal: (none)`;
const make = (result: string) => call("bash", { command: "make" }, result);

test.each([
  ["a footer of fields", make(fields("no rule for all", 2))],
  ["a footer", make("no rule for all\n\nCommand exited with code 2")],
  ["a first line", make("Exit code 2\nno rule for all")],
  ["tags", make("<returncode>2</returncode>\n<output>\nno rule for all\n</output>")],
  ["brackets", make("no rule for all\n[Current working directory: /repo]\n[Command finished with exit code 2]")],
  ["JSON", make(JSON.stringify({ output: "no rule for all\n", metadata: { exit_code: 2 } }))],
  [
    "a later poll",
    [
      make("Process running with session ID 7\nOutput:\n"),
      call("write_stdin", { session_id: 7 }, "Process exited with code 2\nOutput:\nno rule for all"),
    ].flat(),
  ],
])("an exit code decides in %s", async (_, messages) => {
  expect(await failuresAfter(messages)).toEqual([expect.stringMatching(/^`make` exited with 2: "no rule for all/)]);
});

test.each([
  [
    'Traceback (most recent call last):\n  File "a.py"\n    raise ValueError("x")\nshop.Declined: no funds\nDone.',
    "shop.Declined: no funds",
  ],
  ["=== FAILURES ===\n___ test_a ___\n    assert f() == 2\nE   assert 1 == 2\n=== 1 failed ===", "E assert 1 == 2"],
  ["> tsc\n\n\x1b[31ma.ts(1,2): error TS2304: No name.\x1b[0m\nnpm error code 2", "a.ts(1,2): error TS2304: No name."],
  ["/a.js:1\nthrow err;\n^\nTypeError: x is null\n    at f (/a.js:1)\nNode.js v22", "TypeError: x is null"],
])("a failure has the line that says why, with or without an exit code: %j", async (output, reason) => {
  expect(await failuresAfter(shell("make", 1, output))).toEqual([`\`make\` exited with 1: "${reason}"`]);
  expect(await failuresAfter(make(output))).toEqual([`\`make\` failed: "${reason}"`]);
});

test.each([
  ["a search", shell("cd lib && grep -rn legacy .", 1)],
  ["a search through xargs", shell("find . -name '*.py' | xargs grep legacy", 123)],
  ["a filter", shell("npm test | grep FAIL", 1)],
  ["a listing", shell("ls old", 2, "ls: cannot access 'old': No such file or directory")],
  ["a comparison", shell("diff a b", 1, "< error: x\n> y")],
  ["a search tool", call("grep", { pattern: "legacy" }, "Error: no matches found")],
  ["a list of files", call("glob", { pattern: "*.log" }, "error.log\nrun.log")],
  ["a success with an empty error field", make(fields("built", 0))],
  ["a success that prints errors", shell("make", 0, "Error: retrying\nchild exited with code 3")],
  [
    "a log that is read",
    call("read", { path: "a.log" }, "Error: ENOENT: no such file, open '/etc/b.conf'\nExit code: 1"),
  ],
  ["a log that is printed", call("bash", { command: "cat a.log" }, "Error: disk full")],
])("%s is no failure", async (_, messages) => {
  expect(await failuresAfter(messages)).toEqual([]);
});

test.each([
  ["a broken pattern", shell("grep -E '(' a.py", 2, "grep: Unmatched (")],
  ["a missing folder", shell("cd old && grep x a.py", 1, "bash: line 1: cd: old: No such file or directory")],
  ["a build before a search", shell("make && grep x out.txt", 1, "a.c:1: error: no x")],
  ["a missing file", call("read", { path: "a.py" }, "File does not exist.")],
  ["a missing file without a code", call("bash", { command: "cat a.py" }, "cat: a.py: No such file or directory")],
  ["an edit that missed", call("edit", { path: "a.py" }, "oldString not found in content")],
  [
    "a script",
    call("exec", 'await tools.exec_command({cmd: "make"})', "Script failed\nWall time 0.1 seconds\nOutput:\nboom"),
  ],
])("%s is a failure", async (_, messages) => {
  expect(await stateAfter(messages)).toMatchObject({ failures: [expect.any(String)], files: [] });
});

test("a failure is open until the same command or file gets past it", async () => {
  const failed = shell("cd api && npm test", 1, "Error: old");
  expect(await failuresAfter(failed, shell("cd api && npm test 2>&1 | tail -5", 0, "9 passed"))).toEqual([]);
  expect(await failuresAfter(failed, shell("cd api && npm test | tail -5", 0, "1 failed"))).toHaveLength(1);
  expect(await failuresAfter(failed, shell("cd web && npm test"))).toHaveLength(1);
  expect(await failuresAfter(failed, shell("cd api && npm test", 1, "Error: new"))).toEqual([
    expect.stringContaining("new"),
  ]);
  const missed = call("edit", { path: "a.py", old: "x" }, "Error: no match");
  expect(await failuresAfter(missed, call("write", { path: "a.py", content: "y" }))).toEqual([]);
});

test("another try at the same record gets past a failure, and one at another record does not", async () => {
  const failed = call("rebook", { booking_id: "A1", cabin: "business" }, "Error: no seats");
  expect(await failuresAfter(failed, call("rebook", { booking_id: "A1", cabin: "economy" }))).toEqual([]);
  expect(await failuresAfter(failed, call("rebook", { booking_id: "B2", cabin: "economy" }))).toHaveLength(1);
});

test("arguments of any shape are read without an error", async () => {
  const odd = { toString: 1 };
  const given = { commands: [odd], session_id: odd, merge: odd, todos: [{ content: "Do it", status: odd }] };
  expect((await stateAfter(call("todo", given), call("bash", "null"), call("read", '{"path":'))).files).toEqual([]);
});

test("a skill is named with the call that loaded it, unless that failed", async () => {
  const { skills } = await stateAfter(
    call("Skill", { skill: "pdf" }),
    call("activate_skill", { name: "audit" }),
    call("read", { path: "/skills/release/SKILL.md" }),
    call("skill", { name: "missing" }, "Error: unknown skill"),
    call("write", { path: "skills/new/SKILL.md", content: "x" }),
    call("add_skill", { name: "Welding" }),
  );
  expect(skills).toEqual([
    "release: read /skills/release/SKILL.md",
    'audit: activate_skill {"name":"audit"}',
    'pdf: Skill {"skill":"pdf"}',
  ]);
});

test("a file is known from arguments too long to be read whole", async () => {
  const { files } = await stateAfter(call("write", { content: "line\n".repeat(200_000), path: "big.txt" }));
  expect(files).toEqual(["changed big.txt"]);
});
