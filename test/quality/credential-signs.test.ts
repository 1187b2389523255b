// Every credential here is made up.
import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { Credentials, credentialsIn } from "../../src/history/credentials.js";
import { textContent } from "../../src/history/message.js";

const mask = (text: string) => new Credentials().mask(text);
const [PASSWORD, KEY] = ["n0tARealPassw0rd", "Zq81mXv04LpT7cRw92KdYe35"];
const JWT = `eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJtYWRlLXVwIn0.${KEY}`;
const PEM = [KEY.repeat(2), `${KEY}+/${KEY}`, "Ab3dE9=="];
const [BEGIN, END] = ["BEGIN", "END"].map((word) => `-----${word} RSA PRIVATE KEY-----`);

// biome-ignore format: a table reads better in rows
const SHOWN = [
  ...["DB_PASSWORD=§\nPORT=80", "export PGPASSWORD='§'", '{"password": "§", "user": "a"}', "  password: §\n", "passwd = §",
    "psql --password § -h db", "tool --db-password=§", "<password>§</password>", "Server=db;Pwd=§;Database=x",
    "postgres://app:§@db.internal:5432/app", "redis://:§@cache", "curl -s -u admin:§ https://a.test", "The password is §.",
    "machine a.test login me password §", "- name: DB_PASSWORD\n  value: §", "define('DB_PASSWORD', '§');",
    'password: str = "§"', "'client_secret' => '§',", "SMTP_PASS=§", "**Password:** `§`", "数据库密码是§，请保存",
    "spring.datasource.password=§", "DB_PASSWORD_PROD=§"].map((form) => [form, PASSWORD]),
  ...["Authorization: Bearer §", '-H "X-Api-Key: §"', "https://a.test/v1?api_key=§&page=2", '{"accessToken":"§"}', "STRIPE_KEY=§",
    "aws_secret_access_key = §", "//registry.test/:_authToken=§", 'os.environ["SERVICE_TOKEN"] = "§"', "my API key is §",
    "Set-Cookie: sid=§; Path=/", "https://§@git.test/repo.git", '{"auth": "§"}', "SECRET_KEY_BASE=§", "CI_JOB_TOKEN=§", "AZURE_STORAGE_KEY: §", "| API_TOKEN | § |",
    "client-key-data: §"].map((form) => [form, KEY]),
  ...[`sk-proj-${KEY}`, `ghp_${KEY}`, `xoxb-1234-${KEY}`, `AKIA${"MADEUP01".repeat(2)}`, JWT].map((key) => ["found\n§ here", key]),
  ["POSTGRES_PASSWORD=swordfish", "swordfish"], ["password: §\nport: 1", "swordfish"], ["PASSWORD=§", "p@ss&w=rd#1!"],
  ["mysql://root:§@db/x", "p@ssw0rd"], ["amqp://me:§@mq", "pa/ssw0rd"], ['passphrase = "§"', "correct horse battery"],
  [`${BEGIN}\n§\n${END}`, PEM.join("\n")], [`1\t${BEGIN}\n2\t§\n5\t${END}`, `${PEM[0]}\n3\t${PEM[1]}\n4\t${PEM[2]}`],
  [`${BEGIN}\n§\n(cut off)`, PEM[0]],
].map(([form, value]) => [form.replace("§", () => value), form.includes("§") ? form : form.replace(value, "§")]);

test.each(SHOWN)("the credential in %j is masked, also inside JSON, and nothing else is", (text, form) => {
  const masked = form.replace("§", "[redacted]");
  expect(mask(text)).toBe(masked);
  expect(mask(JSON.stringify({ output: `ok\n${text}` }))).toBe(JSON.stringify({ output: `ok\n${masked}` }));
  expect(mask(masked)).toBe(masked);
});

// biome-ignore format: a table reads better in rows
test.each([
  "max_tokens: 4096", "def read(name, pwd=None):", 'lastToken = "InterpolationInTemplate"', 'const STORAGE_KEY = "settings-v2-2024"',
  "token = get_token()", "const apiKey = process.env.OPENAI_API_KEY;", "password: string;", "password: str\n",
  "connect(password=password, user=user)", "password = request.form['password']", "self.secret = config.secret_v2\n",
  "password: hashedPassword\n", "PASSWORD=$DB_PASSWORD", "API_KEY=<your-key>", "API_KEY=\nPORT=3000", '"apiKey": "OPENAI_API_KEY"',
  `{"next_page_token": "${KEY}"}`, `NextToken=${KEY}`, `"cursor": "${JWT}"`, `Idempotency-Key: ${KEY}`, `{"key": "${KEY}"}`,
  `PUBLIC_KEY=${KEY}`, `token_id: ${KEY}`, "commit 9fceb02d0ae598e95dc970b74767f19372d61af8", '"confirmation_code": "ZFA04Y"',
  "PASSWORD_FILE=/run/secrets/db", "PWD=/home/me/app", "PASS src/auth2.test.ts", "--- PASS: TestLogin2 (0.00s)",
  "author: someone1987@a.test", "git@git.test:me/repo.git", "https://a.test:8080/users/me@a.test", "sk-learn-compatible-estimators",
  'input("Password: ") + name("x")', '"password": "Enter your password"', "if (password == other1234) return", "The password is required.",
  "src/auth/token.ts:12:5", "secretName: tls-cert-2024", `if (pem.startsWith("${BEGIN}")) return parse(pem);`,
  "docker login --password-stdin registry2.test", "eos_token: '<|endoftext|>'", "Authorization: Bearer $TOKEN",
])("%j is left alone", (text) => {
  expect(mask(text)).toBe(text);
});

test("a credential that was seen once is masked without a sign, in any spelling, unless it is an ordinary word", () => {
  const credentials = new Credentials();
  const many = Array.from({ length: 500 }, (_, n) => `sk-proj-${KEY}${n}x`).join("\n");
  const shown = `A_PASSWORD=${PASSWORD}\nB_PASSWORD='a"b@c/1234'\nC_PASSWORD=postgres\n${BEGIN}\n${PEM.join("\n")}\n${END}`;
  credentials.learn(credentialsIn(textContent("tool", `${many}\n${shown}`)));
  expect(
    credentials.mask(`mysql -p${PASSWORD} a\\"b@c/1234 a%22b%40c%2F1234 ${PEM[1]} xsk-proj-${KEY}499x postgres`),
  ).toBe("mysql -p[redacted] [redacted] [redacted] [redacted] x[redacted] postgres");
});

// A search that started afresh at each repeat would take hours.
test.each([
  "token=",
  "token=a&",
  'password="',
  "password ",
  "key",
  "eyJ",
  "eyJaaaaaaaaaa-",
  "://a:",
  "sk-",
  "curl ",
  "cookie: a",
  BEGIN,
  "A",
])("a megabyte of %j is read in one pass", (piece) => {
  expect(mask(`${BEGIN} PASSWORD=${piece.repeat(1e6 / piece.length)}`)).toContain(BEGIN);
  expect(mask(piece.repeat(1e6 / piece.length))).not.toBe("");
});

test("a value of many megabytes overflows no stack, also once V8 has stopped optimising patterns", () => {
  const program = `import { Credentials } from "${new URL("../../dist/src/history/credentials.js", import.meta.url)}";
    for (const name of ["token: ", "API_KEY=", "cookie: a="]) console.log(new Credentials().mask(name + "a1:".repeat(7e6)).slice(0, name.length + 10));`;
  const output = execFileSync(process.execPath, ["--no-regexp-optimization", "--input-type=module", "-e", program]);
  expect(output.toString().match(/\[redacted\]/g)).toHaveLength(3);
});
