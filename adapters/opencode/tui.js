// The part of aahub's plugin that runs in OpenCode 2's screen, which a server's plugin cannot reach.
import server from "../aahub.js"

function setup({ ui, data, keymap, location }) {
  async function show(id, event, fields, key) {
    const cwd = (location ?? data.location.default()).directory
    const message = (await server.callAahub({ session_id: id, cwd, hook_event_name: event, ...fields }))[key]
    if (message) ui.toast.show({ message, variant: "warning", duration: 20000 })
  }

  function failed({ data: { sessionID, error } }) {
    if (sessionID === ui.router.current().sessionID) show(sessionID, "Error", { error: error?.message }, "notice")
  }

  const command = {
    id: "aahub",
    title: "Go on in another agent",
    slash: { name: "aahub", arguments: true },
    run: (words) => show(ui.router.current().sessionID, "Command", { words }, "take_prompt"),
  }
  ui.slot({ append: "app", render: () => (keymap.layer(() => ({ mode: "global", commands: [command] })), null) })
  const stops = ["session.execution.failed", "session.retry.scheduled"].map((type) => data.on(type, failed))
  return () => stops.forEach((stop) => stop())
}

export default { id: "aahub.screen", setup }
