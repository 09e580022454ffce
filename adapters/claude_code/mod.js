// What Claude Code's hooks cannot do: a command, a status line, and a line at a spent quota.
// It passes what happens to `aahub hook` and shows what that answers. If aahub fails, the work goes on.
const SITE = {}
let hasScreen = false
let statusAsked = 0

async function ask($, event, fields) {
  try {
    const session = { session_id: await $.session.id(), cwd: await $.session.cwd() }
    const stdin = JSON.stringify({ ...session, ...fields, hook_event_name: event })
    const { stdout } = await $.process.run(SITE.hook, { stdin, timeoutMs: SITE.seconds * 1000 })
    return JSON.parse(stdout) ?? {}
  } catch {
    return {}
  }
}

async function showStatus($, windows) {
  const turn = ++statusAsked
  const { status } = await ask($, "Status", { windows, at: Date.now() })
  if (turn === statusAsked) $.ui.status(status || undefined)
}

async function showRoom($, failure) {
  const { systemMessage } = await ask($, "StopFailure", failure)
  if (systemMessage) $.ui.log(systemMessage)
  await showStatus($, [])
}

export const register = (on) => {
  on("session.start", async ($, e, next) => {
    hasScreen = e.isInteractive
    if (hasScreen) {
      showStatus($, []).catch(() => {})
      const description = "Go on with this session in another agent"
      await $.command.register({ name: "aahub", description, argumentHint: "handoff [AGENT]" })
    }
    return next(e)
  })
  on("session.measure", async ($, e, next) => {
    if (hasScreen && e.changed.includes("rateLimits")) showStatus($, e.rateLimits).catch(() => {})
    return next(e)
  })
  on("classic.StopFailure", async ($, e, next) => {
    const result = await next(e)
    if (hasScreen) showRoom($, e).catch(() => {})
    return result
  })
  on("command.run", { command: "aahub" }, async ($, e) => {
    const { reason } = await ask($, "Command", { words: e.args })
    $.ui.log(reason ?? "aahub did not answer. Run `aahub agents` in a terminal.")
    return {}
  })
}
