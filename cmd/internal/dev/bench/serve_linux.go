package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

// sdkClient answers each line with the time from create to a command's first output.
const sdkClient = `import { Sandbox } from "e2b";
import { createInterface } from "node:readline";
for await (const _ of createInterface({ input: process.stdin })) {
  const began = performance.now();
  const box = await Sandbox.create();
  let took;
  await box.commands.run("echo ready", { onStdout: () => (took ??= performance.now() - began) });
  await box.kill();
  console.log(took.toFixed(3) + "ms");
}`

// serve ignores how the server and the client end, since the samples are taken by then.
func (b *bench) serve() {
	dir := b.tinyProject()
	server := b.bromure(dir, "serve")
	printed := must(server.StdoutPipe())
	check(server.Start())
	defer func() { _ = server.Wait() }()
	defer func() { _ = server.Process.Signal(syscall.SIGINT) }()

	client := b.command(b.tools, "node", "--input-type=module", "--eval", sdkClient)
	for exports := bufio.NewScanner(printed); !strings.HasPrefix(client.Env[len(client.Env)-1], "E2B_API_KEY="); {
		if !exports.Scan() {
			check(fmt.Errorf("%s printed no key", server))
		}
		client.Env = append(client.Env, strings.TrimPrefix(exports.Text(), "export "))
	}
	orders := must(client.StdinPipe())
	answers := must(client.StdoutPipe())
	client.Stderr = os.Stderr
	check(client.Start())
	defer func() { _ = client.Wait() }()
	defer orders.Close()

	created := func() time.Duration {
		time.Sleep(settle)
		var answer string
		fmt.Fprintln(orders)
		must(fmt.Fscanln(answers, &answer))
		took := must(time.ParseDuration(answer))
		return took
	}
	run := func() time.Duration { return wallTime(b.bromure(dir, "run", "--", "true")) }
	both := medians(31, created, run)
	ratio("E2B's SDK, from create to a command's first output ÷ `bromure run -- true`", both[0], both[1])
}
