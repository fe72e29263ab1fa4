-- Keys that decide something. One counts only when it stands alone, so a typed word or a held key decides nothing more.
local pane = require("sidecar.pane")
local say = require("sidecar.say")

local M = {}

local QUIET_MS = 300
-- Systems start to repeat a held key after 250 to 660 ms.
local FIRST_REPEAT_MS = 700

local last = { at = -math.huge }

local function pressed(key)
  last = { key = key, at = vim.loop.hrtime() / 1e6 }
  return last
end

--- Whether a press is neither a repeat of the one before, nor the next letter of a word.
local function stands_apart(press, previous)
  local gap = press.at - previous.at
  if press.key == previous.key then
    return gap > FIRST_REPEAT_MS
  end
  -- On a busy machine a timer can fire before its time by this clock.
  return previous.has_acted or gap > QUIET_MS
end

-- It sees the letters that are not mapped. Moving with j and k is not typing.
vim.on_key(function(key)
  local is_typing = key:match("^[%a ]$") and not key:match("[jk]")
  if is_typing and vim.b.sidecar_keys and vim.api.nvim_get_mode().mode ~= "c" then
    pressed(key)
  end
end, vim.api.nvim_create_namespace("sidecar.keys"))

--- Have `key` call `act` with what `look` gave at the moment of the press.
function M.map(buffer, key, look, act)
  vim.b[buffer].sidecar_keys = true
  pane.map(buffer, key, function()
    local previous = last
    local press = pressed(key)
    local seen = look()
    local is_first = stands_apart(press, previous)
    vim.defer_fn(function()
      if is_first and last == press then
        press.has_acted = true
        act(seen)
      elseif last == press then
        say.info("Press one key at a time, and once for each decision.")
      end
    end, QUIET_MS)
  end)
end

return M
