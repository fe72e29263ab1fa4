-- Read-only windows for text that nobody has vouched for.
local visible = require("sidecar.visible")

local M = {}

--- It has no file type, so no plugin renders or conceals what is in it.
function M.buffer(name)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.bo[buffer].modeline = false
  vim.bo[buffer].bufhidden = "wipe"
  vim.api.nvim_buf_set_name(buffer, ("sidecar://%d/%s"):format(buffer, name))
  return buffer
end

--- Show `buffer` in the window that the Ex command `split` opens.
function M.open(split, buffer)
  vim.cmd(("%s sbuffer %d"):format(split, buffer))
  M.reveal()
  return vim.api.nvim_get_current_win()
end

--- Leave nothing in the current window folded, concealed or off its right edge.
function M.reveal()
  vim.cmd("setlocal wrap nofoldenable foldcolumn=0 conceallevel=0 nospell")
  vim.fn.clearmatches()
  vim.fn.matchadd("ErrorMsg", [[<U+\x\{4,5}>]])
end

function M.fill(buffer, text)
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.split(visible(text), "\n", { plain = true }))
  vim.bo[buffer].modifiable = false
end

function M.map(buffer, key, act)
  vim.keymap.set("n", key, act, { buffer = buffer, nowait = true })
end

function M.close(buffer)
  if vim.api.nvim_buf_is_valid(buffer) then
    vim.api.nvim_buf_delete(buffer, { force = true })
  end
end

return M
