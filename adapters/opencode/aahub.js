// aahub's plugin for OpenCode 1 (`server`) and 2 (`setup`). `aahub setup --remove` removes it.
// It passes what happens to `aahub hook` and does what that answers. If aahub fails, the work goes on.
import { execFile } from "node:child_process"

const SITE = {}
const MCP = { type: "local", command: [SITE.aahub, "mcp"] }
const COMMAND = { template: "aahub $ARGUMENTS", description: "handoff [AGENT]: go on in another agent" }

function callAahub(payload) {
  const seconds = payload.hook_event_name.match(/UserPromptSubmit|Command/) ? SITE.promptSeconds : SITE.seconds
  return new Promise((resolve) => {
    const [program, ...words] = SITE.hook.concat(SITE.accounts[process.env.XDG_DATA_HOME] ?? [])
    const child = execFile(program, words, { maxBuffer: 1 << 24 }, (_, stdout) => resolve(stdout))
    const giveUp = setTimeout(() => resolve("", child.kill("SIGKILL")), seconds * 1000)
    child.on("close", () => clearTimeout(giveUp)).on("error", () => clearTimeout(giveUp))
    child.stdin.on("error", () => {}).end(JSON.stringify(payload))
  })
    .then((stdout) => JSON.parse(stdout) ?? {})
    .catch(() => ({}))
}

// What both versions share. `host` has `cwd`, `servers()`, `parentOf(id)`, `show(text)` and `sendBack(id, text)`.
function follow(host) {
  const sessions = new Map()
  let asking = Promise.resolve() // an answer must not overtake its request

  async function send(session, event, fields) {
    const answer = await callAahub({ session_id: session.id, cwd: host.cwd, hook_event_name: event, ...fields })
    session.system = answer.system ?? session.system
    if (answer.notice) await quietly(() => host.show(answer.notice))
    return answer
  }

  // A request to the model waits for all that may change its text.
  function inOrder(id, step) {
    if (!sessions.has(id)) {
      const session = { id }
      sessions.set(id, session)
      session.queue = quietly(() => host.parentOf(id)).then((parent) => {
        session.isChild = Boolean(parent)
        return send(session, parent ? "SubagentStart" : "SessionStart")
      })
    }
    const session = sessions.get(id)
    return (session.queue = session.queue.then(() => quietly(() => step(session))))
  }

  return {
    system: (id) => inOrder(id, (session) => session.system),
    compacted: (id) =>
      inOrder(id, (session) => session.isChild || send(session, "SessionStart", { source: "compact" })),
    async prompt(id, prompt) {
      const answer = await inOrder(id, (session) => {
        Object.assign(session, { isWorking: !session.isChild, sentBack: false, said: "" })
        return session.isChild || send(session, "UserPromptSubmit", { prompt })
      })
      if (!answer?.take_prompt) return
      await quietly(() => host.show(answer.take_prompt))
      throw new Error(answer.take_prompt)
    },
    async command(id, words) {
      const { take_prompt = "aahub did not answer." } = await send({ id }, "Command", { words })
      await quietly(() => host.show(take_prompt))
      throw new Error(take_prompt) // or the model would be called
    },
    async tool(id, tool_name, tool_input) {
      const { refusal } = await send({ id }, "PreToolUse", { tool_name, tool_input, servers: host.servers() })
      if (refusal) throw new Error(refusal)
    },
    said: (id, text) => void Object.assign(sessions.get(id) ?? {}, { said: text }),
    waits: (id, message) => (asking = asking.then(() => send({ id }, "Notification", { message }))),
    answered: (id) => (asking = asking.then(() => send({ id }, "Answered"))),
    retries: (id, error) => send({ id }, "Error", { error }),
    async failed(id, error) {
      Object.assign(sessions.get(id) ?? {}, { isWorking: false })
      await send({ id }, "Error", { error })
    },
    async idle(id) {
      const session = sessions.get(id)
      if (!session?.isWorking) return
      session.isWorking = false
      const fields = { last_assistant_message: session.said, stop_hook_active: session.sentBack }
      const answer = await send(session, "Stop", fields)
      if (!answer.send_back || session.isWorking) return
      Object.assign(session, { isWorking: true, sentBack: true })
      await quietly(() => host.sendBack(id, answer.send_back))
    },
    knows: (id) => sessions.has(id),
    end: () => Promise.all([...sessions.values()].map((each) => each.isChild || send(each, "SessionEnd"))),
  }
}

async function quietly(step) {
  try {
    return await step()
  } catch {}
}

async function server({ client, directory }) {
  const choices = new Map()
  let hasCommand = false
  let servers = []
  const aahub = follow({
    cwd: directory,
    servers: () => servers,
    parentOf: async (id) => (await client.session.get({ path: { id } })).data.parentID,
    show: (message) => client.tui.showToast({ body: { message, variant: "warning", duration: 20000 } }),
    // Without the user's choices it would go on in the default agent, which may be allowed more.
    sendBack: (id, text) =>
      client.session.promptAsync({
        path: { id },
        body: { ...choices.get(id), parts: [{ type: "text", text, synthetic: true }] },
      }),
  })
  return {
    async config(config) {
      config.mcp = { aahub: MCP, ...config.mcp }
      servers = Object.keys(config.mcp)
      config.command = { aahub: COMMAND, ...config.command }
      hasCommand = config.command.aahub === COMMAND
    },
    async "command.execute.before"({ command, sessionID, arguments: words }) {
      if (hasCommand && command === "aahub") await aahub.command(sessionID, words)
    },
    async "chat.message"({ sessionID, variant }, { message, parts }) {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      if (!typed.length) return
      choices.set(sessionID, { agent: message.agent, model: message.model, variant })
      await aahub.prompt(sessionID, typed.map((part) => part.text).join("\n"))
    },
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const text = sessionID && (await aahub.system(sessionID))
      // Some local models take only one system message.
      if (text) system.push([system.pop(), text].filter(Boolean).join("\n\n"))
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => aahub.said(sessionID, text),
    "tool.execute.before": ({ sessionID, tool }, { args }) => aahub.tool(sessionID, tool, args),
    event: ({ event }) =>
      quietly(() => {
        const { sessionID: id, status, error, permission } = event.properties
        if (event.type === "session.compacted") return aahub.compacted(id)
        if (event.type === "session.idle") return aahub.idle(id)
        if (event.type === "session.error" && id) return aahub.failed(id, error?.data?.message)
        if (event.type === "session.status" && status.type === "retry") return aahub.retries(id, status.message)
        if (event.type === "permission.asked") return aahub.waits(id, `OpenCode needs your permission: ${permission}`)
        if (event.type === "question.asked") return aahub.waits(id, "OpenCode has a question")
        if (/^(permission|question)\.(replied|rejected)$/.test(event.type)) return aahub.answered(id)
      }),
    dispose: aahub.end,
  }
}

async function setup(ctx) {
  if (!ctx.session?.hook) return // version 1 calls this too
  const compacting = new Set()
  let servers = []
  const aahub = follow({
    cwd: ctx.location.directory,
    servers: () => servers,
    parentOf: async (sessionID) => (await ctx.session.get({ sessionID })).parentID,
    show() {}, // aahub/tui.js does that
    sendBack: (sessionID, text) => ctx.session.synthetic({ sessionID, text }),
  })
  await ctx.tool.hook("execute.before", ({ sessionID, tool, input }) => aahub.tool(sessionID, tool, input))
  await ctx.session.hook("prompt", ({ sessionID, prompt }) => aahub.prompt(sessionID, prompt.text))
  await ctx.session.hook("compaction", ({ sessionID }) => void compacting.add(sessionID))
  await ctx.session.hook("context", async ({ sessionID, system }) => {
    if (compacting.delete(sessionID)) aahub.compacted(sessionID) // its event may come later than this
    const text = await aahub.system(sessionID)
    if (text) system.push({ type: "text", text })
  })
  await quietly(() => ctx.session.hook("experimental.idle", ({ sessionID }) => aahub.idle(sessionID)))
  await ctx.mcp.transform((editor) => {
    if (!editor.get("aahub")) editor.set("aahub", MCP)
    servers = editor.list().map(([name]) => name)
  })
  const stop = new AbortController()
  quietly(async () => {
    for await (const { type, data } of ctx.event.subscribe({ signal: stop.signal })) {
      const id = data?.sessionID ?? data?.form?.sessionID
      if (type === "session.compaction.ended" && compacting.delete(id)) aahub.compacted(id)
      if (!aahub.knows(id)) continue // it belongs to another folder, which has its own copy of this plugin
      if (type === "session.text.ended") aahub.said(id, data.text)
      if (type === "session.execution.failed") aahub.failed(id, data.error?.message)
      if (type === "session.retry.scheduled") aahub.retries(id, data.error?.message)
      if (type === "permission.asked") aahub.waits(id, `OpenCode needs your permission: ${data.action}`)
      if (type === "form.created") aahub.waits(id, "OpenCode has a question")
      if (/^(permission|form)\.(replied|cancelled)$/.test(type)) aahub.answered(id)
    }
  })
  return () => aahub.end(stop.abort()).then(() => {})
}

export default { id: "aahub", server, setup, callAahub }
