// Runs a number of sandboxes, so many at a time, and prints each one's id.
import assert from "node:assert/strict";
import { Sandbox } from "e2b";

let [left, atOnce] = process.argv.slice(2).map(Number);
const lane = async () => {
  while (left-- > 0) {
    const box = await Sandbox.create({ retries: 0, requestTimeoutMs: 300_000 });
    assert.equal((await box.commands.run("echo $BROMURE_SANDBOX")).stdout, box.sandboxId + "\n");
    await box.kill();
    console.log(box.sandboxId);
  }
};
await Promise.all(Array.from({ length: atOnce }, lane));
