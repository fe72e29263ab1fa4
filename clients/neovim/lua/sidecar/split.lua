-- The review's tab: a heading over two sides in diff mode.
local pane = require("sidecar.pane")

local Split = {}
Split.__index = Split

local KEYS = "[a]ccept  [e]dit  [r]eject  [s]kip  [u]ndo  [q]uit"

local function one_line(text)
  return (text:gsub("\n", " "))
end

local function heading(place, proposal, diff, is_edited)
  local lines = { ("%s: %s %s, from %s"):format(place, proposal.kind, proposal.ref, proposal.generator) }
  local function add(condition, line)
    lines[#lines + 1] = condition and line or nil
  end
  add(proposal.status ~= "pending", "It is no longer pending: it is " .. proposal.status .. ".")
  add(proposal.stale, "Stale: the files have changed since this was proposed.")
  add(is_edited, "Edited: accepting writes your version.")
  add(proposal.quality, proposal.quality and "quality: " .. proposal.quality.outcome)
  local retirement = diff.retirement
  if retirement then
    local cosine = type(retirement.cosine) == "number" and (" (cosine %.2f)"):format(retirement.cosine) or ""
    add(true, "verdict: " .. (type(retirement.judgeLabel) == "string" and retirement.judgeLabel or "none") .. cosine)
    add(true, "successor: " .. retirement.successorRef)
    add(retirement.continuityRisk, "Risk: past prompts that got this note would not find its successor.")
    add(diff.note, diff.note)
  end
  add(proposal.reason, "reason: " .. (proposal.reason or ""))
  -- One line each, so that a reason cannot pose as a verdict.
  return table.concat(vim.tbl_map(one_line, lines), "\n")
end

local function has_bare_lf(text)
  return text:find("^\n") or text:find("[^\r]\n")
end

local function side(text, keep_cr)
  text = keep_cr and text or text:gsub("\r\n", "\n")
  if text == "" or vim.endswith(text, "\n") then
    return text:sub(1, -2)
  end
  return text .. "\n\\ No newline at end of file"
end

function Split.open(keys)
  local self = setmetatable({ buffers = {}, windows = {} }, Split)
  for _, part in ipairs({ { "before", "tab" }, { "after", "rightbelow vertical" }, { "heading", "topleft" } }) do
    local name, buffer = part[1], pane.buffer(part[1])
    self.buffers[name], self.windows[name] = buffer, pane.open(part[2], buffer)
    vim.cmd(name == "heading" and "diffoff | setlocal winfixheight nonumber norelativenumber" or "diffthis")
    pane.reveal()
    vim.cmd("setlocal statusline=" .. vim.fn.escape(name == "heading" and KEYS or name, " "))
    for key, act in pairs(keys) do
      pane.map(buffer, key, act)
    end
  end
  vim.api.nvim_set_current_win(self.windows.after)
  return self
end

function Split:is_open()
  for name, window in pairs(self.windows) do
    if not vim.api.nvim_win_is_valid(window) or vim.api.nvim_win_get_buf(window) ~= self.buffers[name] then
      return false
    end
  end
  return true
end

function Split:fill(texts)
  if not self:is_open() then
    return
  end
  for name, buffer in pairs(self.buffers) do
    pane.fill(buffer, texts[name] or "")
    vim.api.nvim_win_set_cursor(self.windows[name], { 1, 0 })
  end
  local rows, width = 0, vim.api.nvim_win_get_width(self.windows.heading)
  for _, line in ipairs(vim.api.nvim_buf_get_lines(self.buffers.heading, 0, -1, false)) do
    rows = rows + math.max(1, math.ceil(vim.fn.strdisplaywidth(line) / width))
  end
  vim.api.nvim_win_set_height(self.windows.heading, math.min(rows, math.floor(vim.o.lines / 2)))
  vim.api.nvim_win_call(self.windows.after, function()
    vim.cmd("diffupdate")
    -- Nothing is folded, so the first change may be far down.
    if vim.fn.diff_hlID(1, 1) == 0 and vim.fn.diff_filler(1) == 0 then
      vim.cmd("silent! normal! ]c")
    end
  end)
end

function Split:show(place, proposal, diff, edited)
  local after = edited or diff.after
  if diff.retirement then
    after = ("Retired: archived. Its successor is %s\n"):format(diff.retirement.successorRef)
  end
  -- CRLF throughout is no news, but a change of line ends is.
  local keep_cr = has_bare_lf(diff.before) or not (edited or diff.retirement) and has_bare_lf(after)
  self:fill({
    heading = heading(place, proposal, diff, edited),
    before = side(diff.before, keep_cr),
    after = side(after, keep_cr),
  })
end

function Split:close()
  vim.tbl_map(pane.close, self.buffers)
end

return Split
