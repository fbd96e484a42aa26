// Drives "bromure serve --max-sandboxes 2" with the e2b package that is named,
// and prints the id of a sandbox that has written from-sdk.txt. The server
// allows the two addresses that follow. With "all", the slower checks run too.
import assert from "node:assert/strict";

const [, , packageName, siteA, siteB, depth] = process.argv;
const { Sandbox } = await import(packageName);
const until = async (done) => {
  while (!(await done())) await new Promise((resolve) => setTimeout(resolve, 20));
};
const listed = async (options) => (await Sandbox.list(options).nextItems()).map((s) => s.sandboxId);
const reach = (site) => `exec 3<>/dev/tcp/${site.replace(":", "/")}; printf 'GET / HTTP/1.0\\r\\nHost: ${site}\\r\\n\\r\\n' >&3; read -r _ code _ <&3; echo $code;`;

await assert.rejects(Sandbox.create({ apiKey: "e2b_" + "0".repeat(40) }), { name: "AuthenticationError" });
await assert.rejects(Sandbox.create("desktop"), /no template "desktop"/);

const box = await Sandbox.create({
  envs: { FROM_CREATE: "one" },
  metadata: { "a key": "a&b=c%" },
  network: { allowOut: [siteA, "host.bromure.internal:1"], denyOut: ["0.0.0.0/0"] },
});
const { commands, files, pty } = box;
const out = async (command, options) => (await commands.run(command, options)).stdout;

// Commands.
assert.equal(await out("pwd; cat hello.txt /workspace/hello.txt; echo $FROM_CREATE $MORE", { envs: { MORE: "two" } }), "/home/user\nhello\nhello\none two\n");
assert.equal(await out("echo $UID $PWD", { user: "root", cwd: "/tmp" }), "0 /tmp\n");
await assert.rejects(commands.run("echo bad >&2; exit 3"), { exitCode: 3, stderr: "bad\n" });
await assert.rejects(commands.run("true", { cwd: "/nowhere" }), { name: "InvalidArgumentError" });
await assert.rejects(commands.run("sleep 100", { timeoutMs: 300 }), { name: "TimeoutError" });
await until(async () => (await commands.list()).length === 0);
assert.equal(await out(reach(siteA) + reach(siteB) + reach("host.bromure.internal:1")), "200\n403\n403\n");

let streamed = "";
const reader = await commands.run("echo $$; cat", { background: true, stdin: true, onStdout: (text) => (streamed += text) });
await until(() => streamed === `${reader.pid}\n`);
assert.deepEqual((await commands.list()).map((p) => p.pid), [reader.pid]);
await reader.disconnect();
const again = await commands.connect(reader.pid);

// Pausing keeps processes.
assert.equal(await box.pause(), true);
assert.equal(await box.pause(), false);
assert.equal(await box.isRunning(), false);
assert.deepEqual(await listed({ query: { state: ["paused"], metadata: { "a key": "a&b=c%" } } }), [box.sandboxId]);
assert.deepEqual(await listed({ query: { metadata: { "a key": "other" } } }), []);
await Sandbox.connect(box.sandboxId);
await commands.sendStdin(reader.pid, "typed\n");
await commands.closeStdin(reader.pid);
assert.equal((await again.wait()).stdout, "typed\n");

const sleeper = await commands.run("sleep 100", { background: true });
assert.equal(await sleeper.kill(), true);
await assert.rejects(sleeper.wait(), { exitCode: -1 });
assert.equal(await commands.kill(sleeper.pid), false);

// Terminals.
let screen = "";
const shell = await pty.create({ cols: 80, rows: 24, onData: (data) => (screen += Buffer.from(data)) });
await pty.resize(shell.pid, { cols: 101, rows: 33 });
await pty.sendInput(shell.pid, Buffer.from("stty size; exit\n"));
await shell.wait();
assert.match(screen, /33 101/);

// Files.
assert.equal(await files.makeDir("/tmp/work"), true);
assert.equal(await files.makeDir("/tmp/work"), false);
const events = [];
const watch = await files.watchDir("/tmp/work", (event) => events.push(`${event.type} ${event.name}`), { recursive: true });
const bytes = Uint8Array.from({ length: 600_000 }, (_, i) => i % 251);
await files.write([{ path: "/tmp/work/a/é b.bin", data: bytes.buffer }, { path: "/tmp/work/empty", data: "" }]);
await files.write("/tmp/work/zipped", "squeezed", { gzip: true, useOctetStream: true });
await until(() => events.includes("write zipped"));
await watch.stop();
assert.deepEqual(await files.read("/tmp/work/a/é b.bin", { format: "bytes" }), bytes);
assert.equal((await files.read("/tmp/work/empty")) + (await files.read("/tmp/work/zipped")), "squeezed");
assert.deepEqual((await files.list("/tmp/work", { depth: 2 })).map((e) => `${e.type} ${e.name}`), ["dir a", "file é b.bin", "file empty", "file zipped"]);
assert.equal((await files.rename("/tmp/work/zipped", "from-sdk.txt")).size, 8);
await files.write("from-sdk.txt", `written by ${packageName}\n`);
assert.equal((await files.getInfo("from-sdk.txt")).owner, "agent");
await files.remove("/tmp/work");
assert.equal(await files.exists("/tmp/work"), false);
await assert.rejects(files.read("missing"), { name: "FileNotFoundError" });
await assert.rejects(files.write("/etc/only-root", "x"), /permission denied/);
await files.write("/etc/only-root", "x", { user: "root" });
for (const user of ["user", "root"]) {
  await files.write("~/note", user, { user });
  assert.equal(await out("cat ~/note", { user }), user);
}
await assert.rejects(box.getMetrics(), /does not serve/);

// The limit, and the place that a paused sandbox gives up.
const second = await Sandbox.create({ allowInternetAccess: false });
assert.equal((await second.commands.run(reach(siteA))).stdout, "403\n");
await assert.rejects(Sandbox.create({ retries: 0 }), { name: "RateLimitError" });
const pages = Sandbox.list({ limit: 1 });
assert.deepEqual([...(await pages.nextItems()), ...(await pages.nextItems())].map((s) => s.sandboxId), [second.sandboxId, box.sandboxId]);
if (depth === "all") {
  await box.pause();
  const third = await Sandbox.create({ timeoutMs: 1000, lifecycle: { onTimeout: "pause", autoResume: true } });
  await until(async () => (await third.getInfo()).state === "paused");
  assert.equal((await third.commands.run("echo awake")).stdout, "awake\n");
  const cutOff = await third.commands.run("sleep 100", { background: true });
  await third.kill();
  await assert.rejects(cutOff.wait());
  await box.connect();
  assert.equal(await out("cat /etc/only-root from-sdk.txt; echo $FROM_CREATE;" + reach(siteB)), `xwritten by ${packageName}\none\n403\n`);
}
await second.setTimeout(1000);
await until(async () => (await listed()).length === 1);

await box.kill();
assert.equal(await Sandbox.kill(box.sandboxId), false);
await assert.rejects(Sandbox.connect(box.sandboxId), { name: "SandboxNotFoundError" });
console.log(box.sandboxId);
