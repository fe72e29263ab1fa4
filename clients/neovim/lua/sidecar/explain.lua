-- `:Sidecar explain`: what a prompt would be given, and the evidence on each candidate.
local pane = require("sidecar.pane")
local server = require("sidecar.server")

local function describe(candidate)
  local verdict = candidate.delivered and "delivered" or candidate.lead and "lead" or "withheld"
  local line = ("%-9s  %s%s"):format(verdict, candidate.ref, candidate.reason and " (" .. candidate.reason .. ")" or "")
  local evidence = candidate.evidence
  if not evidence then
    return line
  end
  local matched = #evidence.matched > 0 and ", matching " .. table.concat(evidence.matched, ", ") or ""
  local factors = vim.tbl_map(function(factor)
    return ("\n           %s: %s"):format(factor.effect > 0 and "raised" or "lowered", factor.text)
  end, evidence.factors or {})
  return ("%s\n           by %s: chance %.2f against %.2f%s%s"):format(
    line,
    evidence.rule,
    tonumber(evidence.score) or 0,
    tonumber(evidence.threshold) or 0,
    matched,
    table.concat(factors)
  )
end

return function(prompt)
  -- The agents' hook asks for `leads` of them.
  local hooks = server.call("hook/list")
  local explanation = hooks and server.call("context/explain", { prompt = prompt, leads = hooks.leads })
  if not explanation then
    return
  end
  local lines = { "Project: " .. server.project(), "Prompt: " .. prompt, "" }
  vim.list_extend(lines, vim.tbl_map(describe, explanation.candidates))
  for _, warning in ipairs(explanation.warnings) do
    table.insert(lines, "warning: " .. warning)
  end
  vim.list_extend(lines, { "", explanation.text ~= "" and explanation.text or "Nothing would be delivered." })
  local buffer = pane.buffer("explain")
  pane.fill(buffer, table.concat(lines, "\n"))
  pane.open("botright", buffer)
  pane.map(buffer, "q", function()
    pane.close(buffer)
  end)
end
