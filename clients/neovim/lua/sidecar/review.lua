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
  local brief, problem = server.try("proposal/brief", { id = listed.id })
  if not brief then
    return self.split:fill({ heading = place .. ": " .. problem })
  end
  self.proposal, self.present_hash = brief.proposal, brief.presentHash
  self.split:show(place, brief)
  -- The back-test can take seconds, and no key waits for it.
  server.run(function()
    local full = server.try("proposal/brief", { id = listed.id, replay = true })
    if full and self.proposal == brief.proposal then
      brief.facts = full.facts
      self.split:show(place, brief)
    end
  end)
end

--- Show the proposal again if it has gone stale or fresh, or someone else has decided it.
function Walk:follow()
  local shown = self.proposal
  local now = shown and not self.busy and self.split:is_open() and server.try("proposal/show", { id = shown.id })
  if now and self.proposal == shown and (now.stale ~= shown.stale or now.status ~= shown.status) then
    self:step(Walk.show)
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
  local proposal = self.proposal
  if proposal and decisions.accept(proposal.id, proposal.hasDraft, self.present_hash) then
    self:advance("accepted")
  elseif proposal then
    self:show()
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
  self.draft = draft.open(proposal, function()
    self:step(Walk.show)
  end)
end

function Walk:discard()
  local has_draft = self.proposal and self.proposal.hasDraft
  if has_draft and vim.fn.confirm("Discard your draft?", "&Yes\n&No", 2) == 1 then
    server.call("proposal/draft", { id = self.proposal.id, discard = true })
    self:show()
  end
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
  local verbs = { a = Walk.accept, d = Walk.discard, e = Walk.edit, r = Walk.reject, s = Walk.skip, u = Walk.undo }
  for key, act in pairs(verbs) do
    keys[key] = function()
      if self:close_draft() then
        self:step(act)
      end
    end
  end
  return keys
end

local function too_broad_last(proposals)
  local first, last = {}, {}
  for _, proposal in ipairs(proposals) do
    table.insert(proposal.verdict == "too broad" and last or first, proposal)
  end
  return vim.list_extend(first, last)
end

local function queue_of(id)
  if id then
    local proposal = server.call("proposal/show", { id = id })
    return proposal and { proposal }
  end
  local listed = server.call("proposal/list", { limit = 1000000 })
  return listed and too_broad_last(listed.proposals)
end

--- Review the proposal `id`, or else all that are pending.
function M.open(id)
  local queue = queue_of(id)
  if queue and #queue == 0 then
    local status = server.call("sidecar/status") or { bundles = { true } }
    local step = status.awaitsTrust and " This project is not trusted: run :Sidecar trust"
      or #status.bundles == 0 and " No notes are set up: run :Sidecar init"
    return say.info("No proposal is pending." .. (step or ""))
  elseif not queue or open_walk and not open_walk:quit() then
    return
  end
  open_walk = setmetatable({ queue = queue, at = 1, trail = {} }, Walk)
  open_walk.split = Split.open(open_walk:keys())
  open_walk:step(Walk.show)
end

function M.follow()
  if open_walk then
    server.run(Walk.follow, open_walk)
  end
end

return M
