// pi never asks before a call, so this extension does. pi blocks a call whose handler throws.
import { fileURLToPath } from "node:url";

const GATE = "aahub-gate";
const FILE_TOOLS = ["read", "write", "edit", "ls", "find", "grep"];

// The file that pi will take this for, in a spelling that the policy reads the same way.
function plainPath(given) {
  const path = given.replace(/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, " ").replace(/^@/, "");
  if (path.startsWith("file://")) return plainPath(fileURLToPath(path));
  return path.startsWith("@") ? `./${path}` : path;
}

function freeze(value) {
  if (value && typeof value === "object") Object.values(Object.freeze(value)).forEach(freeze);
}

export default function (pi) {
  const notes = new Map();

  pi.on("tool_call", async ({ toolCallId, toolName, input }, ctx) => {
    if (FILE_TOOLS.includes(toolName) && typeof input.path === "string") input.path = plainPath(input.path);
    const tool = pi.getAllTools().find(({ name }) => name === toolName);
    const source = tool?.sourceInfo?.path;
    // These ignore an argument that the model made up, such as `cwd`, and so must the policy.
    if ([...FILE_TOOLS, "bash", "powershell"].includes(toolName)) {
      for (const key of Object.keys(input)) if (!(key in tool.parameters.properties)) delete input[key];
    }
    const asked = JSON.stringify({ toolCallId, toolName, input, source });
    const answer = JSON.parse((await ctx.ui.input(GATE, asked, { signal: ctx.signal })) ?? "{}");
    if (answer.allow !== true) return { block: true, reason: answer.reason ?? "Command aborted" };
    if (answer.note) notes.set(toolCallId, answer.note);
    // Other extensions get the call after this one, and could change what was approved.
    freeze(Object.assign(input, answer.changes));
  });

  pi.on("tool_result", ({ toolCallId, content }) => {
    if (notes.has(toolCallId)) return { content: [{ type: "text", text: notes.get(toolCallId) }, ...content] };
  });

  // aahub sends no prompt until pi lists this command.
  pi.registerCommand(GATE, { description: "aahub decides on each call", handler: async () => {} });
}
