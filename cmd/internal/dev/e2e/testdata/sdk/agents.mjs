// Runs an agent of the OpenAI Agents SDK, with a scripted model, through its E2B client.
import assert from "node:assert/strict";
import { run, setTracingDisabled, Usage } from "@openai/agents";
import { SandboxAgent } from "@openai/agents/sandbox";
import { E2BSandboxClient } from "@openai/agents-extensions/sandbox/e2b";

setTracingDisabled(true);
const call = (name, args) => ({ type: "function_call", callId: crypto.randomUUID(), name, arguments: JSON.stringify(args), status: "completed" });
const script = [
  call("exec_command", { cmd: "pwd; cat hello.txt; echo written by the agent > from-agent.txt" }),
  { type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text: "done" }] },
];
let heard = "";
const model = {
  async getResponse(request) {
    heard = JSON.stringify(request.input.at(-1));
    return { usage: new Usage(), output: [script.shift()] };
  },
};

const result = await run(new SandboxAgent({ name: "coder", model }), "Write the file.", { sandbox: { client: new E2BSandboxClient() } });
assert.equal(result.finalOutput, "done");
assert.match(heard, /\/workspace\\nhello/);
