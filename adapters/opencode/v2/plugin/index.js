// Makes a private OpenCode 2 server put every call to aahub. Questions go to the server's stdout and answers
// come on its stdin, which the model's commands do not have. The server ends when its stdin does.
import { randomUUID } from "node:crypto"
import { createInterface } from "node:readline"

const waiting = (globalThis[Symbol.for("aahub")] ??= listen())

function listen() {
  // An OpenCode that one of the model's commands starts must not load this plugin.
  for (const [name, value] of Object.entries(JSON.parse(process.env.AAHUB_OPENCODE_RESTORE))) {
    if (value === null) delete process.env[name]
    else process.env[name] = value
  }
  const answers = new Map()
  createInterface({ input: process.stdin }).on("line", (line) => {
    const { key, refusal } = JSON.parse(line)
    answers.get(key)?.(refusal)
    answers.delete(key)
  })
  return answers
}

// Gives the reason for a refusal, or null.
function ask(kind, details) {
  const key = randomUUID()
  return new Promise((resolve) => {
    waiting.set(key, resolve)
    process.stdout.write(`\n${JSON.stringify({ aahub: kind, key, ...details })}\n`)
  })
}

export default {
  id: "aahub.policy",
  async setup(ctx) {
    const offered = new Set()
    await ctx.session.hook("context", ({ tools }) => Object.keys(tools).forEach((name) => offered.add(name)))
    await ctx.tool.hook("execute.before", async (call) => {
      // Nobody should be asked about a tool that the model made up.
      const exists = offered.has(call.tool) || (await ctx.tool.list()).some(({ id }) => id === call.tool)
      if (!exists) throw new Error(`No tool named "${call.tool}" is available.`)
      // The task would end before a subagent in the background had answered.
      if (call.tool === "subagent" && call.input?.background) call.input = { ...call.input, background: false }
      const refusal = await ask("call", call)
      if (refusal !== null) throw new Error(refusal)
    })
    await ctx.permission.hook("evaluate", async (check) => {
      if (check.effect === "deny") return
      const refusal = await ask("check", { ...check, metadata: undefined })
      check.effect = refusal === null ? "allow" : "deny"
      if (refusal !== null) check.message = refusal
    })
    return () => void ask("unloaded", {})
  },
}
