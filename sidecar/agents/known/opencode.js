// Added by sidecar install, which overwrites and removes it.
// It hands opencode's events to sidecar-hook. Whatever goes wrong there, opencode goes on as if it were not installed.
import { execFile } from "node:child_process";

const HOOK = "sidecar-hook";

export const KnowledgeSidecar = async ({ directory }) => {
  const started = new Set();

  const ask = (hook_event_name, session_id, fields) =>
    new Promise((resolve) => {
      const child = execFile(HOOK, ["opencode"], { timeout: 10_000 }, (_error, output) => {
        try {
          resolve(JSON.parse(output).hookSpecificOutput ?? {});
        } catch {
          resolve({});
        }
      });
      child.stdin?.on("error", () => {});
      child.stdin?.end(JSON.stringify({ hook_event_name, session_id, cwd: directory, ...fields }));
    }).catch(() => ({}));

  return {
    event: async ({ event }) => {
      if (event.type === "session.compacted") {
        started.delete(event.properties.sessionID);
        await ask("PostCompact", event.properties.sessionID);
      }
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (!typed.length) return;
      const answers = started.has(sessionID) ? [] : [await ask("SessionStart", sessionID)];
      started.add(sessionID);
      answers.push(await ask("UserPromptSubmit", sessionID, { prompt: typed.map((part) => part.text).join("\n") }));
      const text = answers.flatMap((answer) => answer.additionalContext ?? []).join("\n\n");
      if (text) parts.push({ ...typed[0], id: `${typed[0].id}sidecar`, text, synthetic: true });
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const answer = await ask("PreToolUse", sessionID, { tool_name: tool, tool_input: args });
      if (answer.permissionDecision) throw new Error(answer.permissionDecisionReason);
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (typeof result?.output !== "string") return;
      const error = result.metadata?.exit ? result.output : undefined;
      const { additionalContext } = await ask("PostToolUse", sessionID, { tool_name: tool, tool_input: args, error });
      if (additionalContext) result.output += `\n\n${additionalContext}`;
    },
  };
};
