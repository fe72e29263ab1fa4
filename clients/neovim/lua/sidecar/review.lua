-- `:Sidecar review`: the queue, one diff and one key at a time.
local Split = require("sidecar.split")
local decisions = require("sidecar.decisions")
local draft = require("sidecar.draft")
local pane = require("sidecar.pane")
local say = require("sidecar.say")
local server = require("sidecar.server")

local M = {}

local Walk = {}
Walk.__index = Walk

local open_walk

function Walk:show()
  self.proposal = nil
  local listed = self.queue[self.at]
  if not listed then
    return self.split:fill({ heading = "That was the last.  [u]ndo  [q]uit" })
  end
  local place = ("%d of %d"):format(self.at, #self.queue)
  local diff, problem = server.try("proposal/diff", { id = listed.id })
  if diff then
    self.proposal, problem = server.try("proposal/show", { id = listed.id })
  end
  if self.proposal then
    self.split:show(place, self.proposal, diff, self.edits[listed.id])
  else
    self.split:fill({ heading = place .. ": " .. problem })
  end
end

function Walk:advance(outcome)
  table.insert(self.trail, { at = self.at, outcome = outcome })
  self.at = self.at + 1
  self:show()
end

--- Keys are dropped while a step is under way, so that a double press cannot decide on what was never shown.
function Walk:step(act)
  if self.busy then
    return
  elseif not self.split:is_open() then
    return say.error("A part of the review was closed. Run :Sidecar review again.")
  end
  self.busy = true
  server.run(function()
    act(self)
    self.busy = false
  end)
end

function Walk:accept()
  if self.proposal and decisions.accept(self.proposal.id, self.edits[self.proposal.id]) then
    self:advance("accepted")
  end
end

function Walk:reject()
  local proposal = self.proposal
  if not proposal then
    return
  end
  -- Asked once this step is over, since a prompt may answer at once, later or never.
  vim.schedule(function()
    decisions.ask_reason(function(reason)
      self:step(function()
        if self.proposal == proposal and decisions.reject(proposal.id, reason) then
          self:advance("rejected")
        end
      end)
    end)
  end)
end

function Walk:edit()
  local proposal = self.proposal
  if not (proposal and proposal.content) then
    return say.error(proposal and "A retirement has no content to edit." or "There is nothing to edit.")
  end
  self.draft = draft.open(self.edits[proposal.id] or proposal.content, function(text)
    self.edits[proposal.id] = text
    self:step(Walk.show)
  end)
end

function Walk:skip()
  if self.queue[self.at] then
    self:advance("skipped")
  end
end

function Walk:undo()
  local last = self.trail[#self.trail]
  if not last then
    return say.error("There is nothing to undo.")
  end
  local reverse = ({ accepted = decisions.revert, rejected = decisions.reopen })[last.outcome]
  if reverse and not reverse(self.queue[last.at].id) then
    return
  end
  table.remove(self.trail)
  if last.outcome == "accepted" then
    table.remove(self.queue, last.at) -- a reverted proposal stays reverted
  end
  self.at = last.at
  self:show()
end

--- False if the draft has unsaved edits, which no key may throw away.
function Walk:close_draft()
  if draft.is_open(self.draft) then
    if vim.bo[self.draft].modified then
      say.error("The draft has unsaved edits. Keep them with :wq, or drop them with :q!")
      return false
    end
    pane.close(self.draft)
  end
  return true
end

function Walk:quit()
  local may = self:close_draft()
  if may then
    self.split:close()
  end
  return may
end

function Walk:keys()
  local keys = {
    q = function()
      self:quit()
    end,
  }
  for key, act in pairs({ a = Walk.accept, e = Walk.edit, r = Walk.reject, s = Walk.skip, u = Walk.undo }) do
    keys[key] = function()
      if self:close_draft() then
        self:step(act)
      end
    end
  end
  return keys
end

local function queue_of(id)
  if id then
    local proposal = server.call("proposal/show", { id = id })
    return proposal and { proposal }
  end
  local listed = server.call("proposal/list", { limit = 1000000 })
  return listed and listed.proposals
end

--- Review the proposal `id`, or else all that are pending.
function M.open(id)
  local queue = queue_of(id)
  if queue and #queue == 0 then
    return say.info("No proposal is pending.")
  elseif not queue or open_walk and not open_walk:quit() then
    return
  end
  open_walk = setmetatable({ queue = queue, at = 1, trail = {}, edits = {} }, Walk)
  open_walk.split = Split.open(open_walk:keys())
  open_walk:step(Walk.show)
end

return M
