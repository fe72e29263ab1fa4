-- The review's tab: a heading over two sides in diff mode.
local pane = require("sidecar.pane")

local Split = {}
Split.__index = Split

local KEYS = "[a]ccept  [e]dit  [r]eject  [s]kip  [u]ndo  [d]iscard draft  [q]uit"

local function heading(place, brief)
  local lines = { ("%s: %s %s"):format(place, brief.proposal.kind, brief.proposal.ref) }
  for _, fact in ipairs(brief.facts) do
    table.insert(lines, ("%s%s: %s"):format(fact.warning and "! " or "", fact.label, fact.text))
  end
  return table.concat(lines, "\n")
end

local function side(text)
  if text == "" or vim.endswith(text, "\n") then
    return text:sub(1, -2)
  end
  return text .. "\n\\ No newline at end of file"
end

function Split.open()
  local self = setmetatable({ buffers = {}, windows = {} }, Split)
  for _, part in ipairs({ { "before", "tab" }, { "after", "rightbelow vertical" }, { "heading", "topleft" } }) do
    local name, buffer = part[1], pane.buffer(part[1])
    self.buffers[name], self.windows[name] = buffer, pane.open(part[2], buffer)
    vim.cmd(name == "heading" and "diffoff | setlocal winfixheight nonumber norelativenumber" or "diffthis")
    pane.reveal()
    vim.cmd("setlocal statusline=" .. vim.fn.escape(name == "heading" and KEYS or name, " "))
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
  local shown = self.texts or {}
  self.texts = texts
  for name, buffer in pairs(self.buffers) do
    if texts[name] ~= shown[name] then
      pane.fill(buffer, texts[name] or "")
      vim.api.nvim_win_set_cursor(self.windows[name], { 1, 0 })
    end
  end
  local rows, width = 0, vim.api.nvim_win_get_width(self.windows.heading)
  for _, line in ipairs(vim.api.nvim_buf_get_lines(self.buffers.heading, 0, -1, false)) do
    rows = rows + math.max(1, math.ceil(vim.fn.strdisplaywidth(line) / width))
  end
  vim.api.nvim_win_set_height(self.windows.heading, math.min(rows, math.floor(vim.o.lines / 2)))
  if texts.before == shown.before and texts.after == shown.after then
    return
  end
  vim.api.nvim_win_call(self.windows.after, function()
    vim.cmd("diffupdate")
    -- Nothing is folded, so the first change may be far down.
    local line = 1
    while line < vim.fn.line("$") and vim.fn.diff_hlID(line, 1) == 0 and vim.fn.diff_filler(line) == 0 do
      line = line + 1
    end
    vim.fn.cursor(line, 1)
  end)
end

function Split:show(place, brief)
  local texts = { heading = heading(place, brief), before = side(brief.before), after = side(brief.after) }
  if brief.proposal.kind == "retire" then
    texts.after = "Retired: archived. Its successor is " .. (brief.proposal.successorRef or "none")
  end
  self:fill(texts)
end

function Split:close()
  vim.tbl_map(pane.close, self.buffers)
end

return Split
