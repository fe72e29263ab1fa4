-- `:checkhealth sidecar`.
local server = require("sidecar.server")
local visible = require("sidecar.visible")

local M = {}

local PATIENCE_MS = 20000

-- The module moved in Neovim 0.8, and its functions were renamed in 0.10.
local function report(kind, message)
  local health = vim.health or require("health")
  local say = health[kind] or health["report_" .. kind]
  say((visible(message):gsub("\n", " ")))
end

function M.check()
  report("start", "Knowledge Sidecar")
  local status, problem
  server.run(function()
    status, problem = server.try("sidecar/status")
  end)
  vim.wait(PATIENCE_MS, function()
    return (status or problem) ~= nil
  end, 10)
  if not status then
    return report("error", problem or "The server does not answer. Run `sidecar doctor` in a shell.")
  end
  report("ok", ("Server %s answers, in %s"):format(status.version, server.root()))
  report("info", status.semantic and "Search is by words and meaning." or "Search is by words only.")
  if #status.bundles == 0 then
    report("warn", "There is no bundle. Run :Sidecar init")
  end
  for _, grant in ipairs(status.awaitsTrust and status.awaitsTrust.grants or {}) do
    report("warn", "Once you run :Sidecar trust: " .. grant)
  end
  for _, bundle in ipairs(status.bundles) do
    local trust = bundle.trusted and "" or ", untrusted"
    local line = ("Bundle %s at %s (notes: %d%s)"):format(bundle.name, bundle.path, bundle.notes, trust)
    report(bundle.trusted and "ok" or "warn", line)
  end
  for _, warning in ipairs(status.warnings) do
    report("warn", warning)
  end
end

return M
