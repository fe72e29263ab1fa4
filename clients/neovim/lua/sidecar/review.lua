-- `:Sidecar review`: the queue, one diff and one key at a time.
local Split = require("sidecar.split")
local decisions = require("sidecar.decisions")
local draft = require("sidecar.draft")
local keys = require("sidecar.keys")
local pane = require("sidecar.pane")
local say = require("sidecar.say")
local server = require("sidecar.server")

local M = {}

local Walk = {}
Walk.__index = Walk

local open_walk

--- Put the proposal at the walk's place on the screen. `self.brief` is always what the screen shows.
function Walk:show()
  local listed = self.queue[self.at]
  if not listed then
    self.brief = nil
    return self.split:fill({ heading = "That was the last.  [u]ndo  [q]uit" })
  end
  local place = ("%d of %d"):format(self.at, #self.queue)
  local brief, problem = server.try("proposal/brief", { id = listed.id })
  self.brief = brief
  if not brief then
    return self.split:fill({ heading = place .. ": " .. problem })
  end
  self.split:show(place, brief)
  -- The back-test can take seconds, and no key waits for it.
  server.run(function()
    local full = server.try("proposal/brief", { id = listed.id, replay = true })
    if full and self.brief == brief then
      brief.facts = full.facts
      self.split:show(place, brief)
    end
  end)
end

--- Show the proposal again if it has gone stale or fresh, or someone else has decided it.
function Walk:follow()
  local shown = self.brief and self.brief.proposal
  local now = shown and server.try("proposal/show", { id = shown.id })
  if now and (now.stale ~= shown.stale or now.status ~= shown.status) then
    self:show()
  end
end

function Walk:advance(outcome)
  table.insert(self.trail, { at = self.at, outcome = outcome })
  self.at = self.at + 1
  self:show()
end

--- Steps take turns, so that none is lost while another is under way.
function Walk:step(act)
  if not self.split:is_open() then
    return say.error("A part of the review was closed. Run :Sidecar review again.")
  end
  table.insert(self.steps, act)
  local is_waiting = #self.steps > 1
  if is_waiting then
    return
  end
  server.run(function()
    while self.steps[1] do
      self.steps[1](self)
      table.remove(self.steps, 1)
    end
  end)
end

--- A step about the proposal that was `seen`. It lapses if the walk has left that one by its turn.
function Walk:step_on(seen, act)
  self:step(function()
    if seen and self.brief and self.brief.proposal.id == seen.proposal.id then
      act(self, seen)
    end
  end)
end

function Walk:accept(seen)
  local id = seen.proposal.id
  local now = server.call("proposal/brief", { id = id })
  if now and (now.after ~= seen.after or now.before ~= seen.before) then
    say.error("This has changed since it was shown, so nothing was written. Read it, and press a again.")
  elseif now and decisions.accept(id, now.proposal.draft, now.presentHash) then
    return self:advance("accepted")
  end
  self:show()
end

function Walk:reject(seen)
  -- Asked once this step is over, since a prompt may answer at once, later or never.
  vim.schedule(function()
    decisions.ask_reason(function(reason)
      self:step_on(seen, function()
        if decisions.reject(seen.proposal.id, reason) then
          self:advance("rejected")
        end
      end)
    end)
  end)
end

function Walk:edit()
  local proposal = self.brief.proposal
  if not proposal.content then
    return say.error("A retirement has no content to edit.")
  end
  self.draft = draft.open(proposal, function()
    self:step(Walk.show)
  end)
end

function Walk:discard(seen)
  if seen.proposal.hasDraft and vim.fn.confirm("Discard your draft?", "&Yes\n&No", 2) == 1 then
    server.call("proposal/draft", { id = seen.proposal.id, discard = true })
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

function Walk:map_keys(buffer)
  local function look()
    return self.brief
  end
  for key, act in pairs({ a = Walk.accept, d = Walk.discard, e = Walk.edit, r = Walk.reject }) do
    keys.map(buffer, key, look, function(seen)
      if self:close_draft() then
        self:step_on(seen, act)
      end
    end)
  end
  for key, act in pairs({ s = Walk.skip, u = Walk.undo }) do
    keys.map(buffer, key, look, function()
      if self:close_draft() then
        self:step(act)
      end
    end)
  end
  pane.map(buffer, "q", function()
    self:quit()
  end)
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
  open_walk = setmetatable({ queue = queue, at = 1, trail = {}, steps = {} }, Walk)
  open_walk.split = Split.open()
  for _, buffer in pairs(open_walk.split.buffers) do
    open_walk:map_keys(buffer)
  end
  open_walk:step(Walk.show)
end

function M.follow()
  if open_walk and open_walk.split:is_open() then
    open_walk:step(Walk.follow)
  end
end

return M
