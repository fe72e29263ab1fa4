-- Deciding on a proposal, from the review or from a lens. Each gives nil if the server refused.
local buffers = require("sidecar.buffers")
local lenses = require("sidecar.lenses")
local say = require("sidecar.say")
local server = require("sidecar.server")

local M = {}

local function decide(done, method, params)
  local result = server.call(method, params)
  if result then
    buffers.reload()
    lenses.refresh()
    say.info(done .. " " .. (result.ref or result.proposals[1].ref))
  end
  return result
end

--- `draft` is the reviewer's own text, if it is to be written in place of the proposal's.
function M.accept(id, draft, over_hash)
  return decide("Accepted", "proposal/accept", { id = id, content = draft, overHash = over_hash })
end

function M.reject(id, reason)
  return decide("Rejected", "proposal/reject", { id = id, reason = reason })
end

function M.revert(id)
  return decide("Reverted", "proposal/revert", { id = id, reopen = true })
end

function M.reopen(id)
  return decide("Reopened", "proposal/reopen", { ids = { id }, reason = "Undone in review." })
end

function M.ask_reason(go_on)
  vim.ui.input({ prompt = "Reason for rejecting: " }, function(reason)
    if reason and reason:find("%S") then
      go_on(reason)
    end
  end)
end

return M
