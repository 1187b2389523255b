import { expect, test } from "vitest";
import { answer, call, reply, shell, stateAfter } from "../support/work.js";

const planAfter = async (...messages) => (await stateAfter(...messages)).plan;
const two = (text: string, status: string) => [
  { [text]: "Split the module", [status]: "completed" },
  { [text]: "Move the column", [status]: "pending" },
];
const TWO = ["- [completed] Split the module", "- [pending] Move the column"];
const BOXES = "- [x] Split the module\n- [ ] Move the column";
const TODOS = call("TodoWrite", { todos: two("content", "status") });

test.each([
  ["steps", call("update_plan", { explanation: "Next.", plan: two("step", "status") })],
  ["descriptions", call("write_todos", { todos: two("description", "status") })],
  ["a tool of any name", call("scratchpad", { entries: two("label", "state") })],
  ["fields of any name", call("track", { work: two("doing", "status") })],
  ["a nested list", call("notebook", { page: { items: two("title", "status") } })],
  ["a list in a string", call("todo_write", { todos: JSON.stringify(two("content", "status")) })],
  ["a list that is returned", call("todoread", {}, JSON.stringify(two("content", "status")))],
  ["lines that are returned", call("TaskList", {}, "- [completed] Split the module\n- [pending] Move the column")],
  [
    "a script",
    call(
      "exec",
      "await tools.update_plan({plan: [{step: 'Split the module', status: 'completed'}, {step: `Move the column`, status: \"pending\"},]})",
    ),
  ],
  [
    "JSON in tags",
    [
      reply(`<tool_call>${JSON.stringify({ name: "todo", arguments: { items: two("text", "status") } })}</tool_call>`),
      answer("<tool_response>ok</tool_response>"),
    ].flat(),
  ],
])("a list with statuses is the plan: %s", async (_, messages) => {
  expect(await planAfter(messages)).toEqual(TWO);
});

test.each([
  ["a reply", reply(`Where I am:\n\n${BOXES}\n\nOn to the column.`)],
  ["an argument beside others", call("read_file", { path: "a.ts", task_progress: BOXES }, "File not found: a.ts")],
  [
    "bare boxes in tags",
    reply("<update_todo_list>\n<todos>\n[x] Split the module\n[ ] Move the column\n</todos>\n</update_todo_list>"),
  ],
  ["a written file", call("write", { path: "docs/TODO.md", content: `Some words.\n\n${BOXES}` })],
  ["a heredoc", shell(`cat > PLAN.md <<'EOF'\n${BOXES}\nEOF`)],
  [
    "a patch",
    call("apply_patch", `*** Begin Patch\n*** Add File: tasks.md\n${BOXES.replace(/^/gm, "+")}\n*** End Patch`),
  ],
])("a checklist replaces an older plan: %s", async (_, messages) => {
  const older = call("todowrite", { todos: [{ content: "Look around", status: "pending" }] });
  expect(await planAfter(older, messages)).toEqual(BOXES.split("\n"));
});

test.each([
  ["under a label", reply("I see why.\n\n**Plan:**\n1. Split the module\n2. Move the column\n\nStarting now.")],
  ["between tags", reply("Ready.\n<proposed_plan>\n1. Split the module\n\n2. Move the column\n</proposed_plan>")],
  ["in an argument", call("ExitPlanMode", { plan: "1. Split the module\n2. Move the column" })],
])("a plan without statuses is kept as it is: %s", async (_, messages) => {
  expect(await planAfter(messages)).toEqual(["1. Split the module", "2. Move the column"]);
});

test.each([
  [
    "orders that are sent",
    call("update_orders", { items: [{ id: "7", description: "Blue wool shirt", status: "pending" }] }),
  ],
  ["records with other fields", call("sync", { items: [{ title: "Blue wool shirt", price: 9, status: "pending" }] })],
  ["orders that are returned", call("lookup", {}, JSON.stringify({ items: two("title", "status").reverse() }))],
  ["someone else's tasks", call("list_tasks", {}, JSON.stringify([{ title: "Call the plumber", status: "open" }]))],
  ["a subscription", call("change_plan", { plan: "Premium Plus" })],
  ["a web page", call("fetch", { url: "https://example.com" }, BOXES)],
  ["another agent's report", call("task", { prompt: "Look into it" }, BOXES)],
  ["a template that is written", call("write", { path: ".github/pull_request_template.md", content: BOXES })],
  ["a pull request", shell(`gh pr create --body "Checks\n${BOXES}"`)],
  ["someone's file that is read", shell("cat vendor/TODO.md", 0, BOXES)],
  ["code", reply(`\`\`\`python\n${BOXES}\n\`\`\``)],
  ["thinking", reply(`<think>\n${BOXES}\n</think>Fine.`)],
  ["a test plan", reply("Test plan:\n- Run it\n- Look at it")],
  ["the person's list", answer(BOXES)],
  ["an update that failed", call("TodoWrite", { todos: [] }, "<tool_use_error>InputValidationError</tool_use_error>")],
  [
    "a plan that was turned down",
    call("ExitPlanMode", { plan: "1. Drop it\n2. Go" }, "The user doesn't want to proceed."),
  ],
])("the plan is not replaced by %s", async (_, messages) => {
  expect(await planAfter(TODOS, messages)).toEqual(TWO);
});

test("an emptied list or a deleted file leaves no plan, not even an older one", async () => {
  const older = reply("Plan:\n1. Look\n2. Leap");
  expect(await planAfter(older, TODOS, call("TodoWrite", { todos: [] }))).toEqual([]);
  expect(await planAfter(older, call("write", { path: "TODO.md", content: BOXES }), shell("rm TODO.md"))).toEqual([]);
});

test("a merge changes only the items that it names", async () => {
  const todos = two("content", "status").map((item, id) => ({ ...item, id: `t${id}` }));
  const merge = call("todo_write", {
    merge: true,
    todos: [
      { id: "t1", status: "in_progress" },
      { id: "t2", content: "Ship it", status: "pending" },
    ],
  });
  expect(await planAfter(call("todo_write", { merge: false, todos }), merge)).toEqual([
    "- [completed] Split the module (id: t0)",
    "- [in_progress] Move the column (id: t1)",
    "- [pending] Ship it (id: t2)",
  ]);
});

test("a list is followed one item at a time, with the ids that the tool gave out", async () => {
  const create = (subject: string, id: number) => call("TaskCreate", { subject }, `Task #${id} created successfully`);
  const plan = await planAfter(
    create("Split the module", 4),
    call("ExitPlanMode", { plan: "First one thing,\nand then another." }),
    create("Move the column", 5),
    create("Write a poem", 6),
    call("TaskUpdate", { taskId: "4", status: "completed", activeForm: "Splitting the module" }),
    call("TaskUpdate", { taskId: "5", addBlockedBy: ["4"] }),
    call("TaskUpdate", { taskId: "6", status: "deleted" }),
    call("TaskUpdate", { taskId: "5", status: "completed" }, "Error: task is blocked"),
  );
  expect(plan).toEqual([
    "- [completed] Split the module (id: 4)",
    "- [pending] Move the column (id: 5; addBlockedBy: 4)",
  ]);
});

test("a reply that ticks off one item keeps the others", async () => {
  const plan = await planAfter(reply("- [ ] Split the module\n- [ ] Move the column"), reply("- [x] Split the module"));
  expect(plan).toEqual(BOXES.split("\n"));
});

const OPEN = call("write", { path: "/repo/PLAN.md", content: BOXES.replace("x", " ") });

test.each([
  ["old and new text", call("edit", { path: "PLAN.md", edits: [{ oldText: "[ ] Split", newText: "[x] Split" }] })],
  [
    "a patch",
    shell(
      "apply_patch <<'EOF'\n*** Update File: PLAN.md\n@@\n-- [ ] Split the module\n+- [x] Split the module\n - [ ] Move the column\nEOF",
    ),
  ],
  [
    "a block",
    reply(
      "PLAN.md\n```\n<<<<<<< SEARCH\n- [ ] Split the module\n=======\n- [x] Split the module\n>>>>>>> REPLACE\n```",
    ),
  ],
  ["a later reading", [shell("sed -i '1s/ ]/x]/' PLAN.md"), shell("cat PLAN.md", 0, BOXES)].flat()],
])("edits to a plan's file are followed: %s", async (_, messages) => {
  const { plan, heading } = await stateAfter(OPEN, messages);
  expect(plan).toEqual(BOXES.split("\n"));
  expect(heading).not.toContain("read it again");
});

test("a plan whose file changed out of sight says so", async () => {
  expect((await stateAfter(OPEN, shell("sed -i '1s/ ]/x]/' PLAN.md"))).heading).toContain("read it again");
});
