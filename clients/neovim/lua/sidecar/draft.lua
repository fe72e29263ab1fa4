-- A window for editing a proposal's content. Writing it only hands the text back, so no autosave accepts anything.
local pane = require("sidecar.pane")

local M = {}

function M.open(text, on_write)
  local buffer = pane.buffer("draft")
  local line_end = text:find("\r\n") and not text:find("[^\r]\n") and "\r\n" or "\n"
  local body = text:gsub(line_end, "\n"):gsub("\n$", "")
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.split(body, "\n", { plain = true }))
  vim.bo[buffer].buftype = "acwrite"
  vim.bo[buffer].modified = false
  vim.api.nvim_create_autocmd("BufWriteCmd", {
    buffer = buffer,
    callback = function()
      vim.bo[buffer].modified = false
      on_write(table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), line_end) .. line_end)
    end,
  })
  pane.open("botright", buffer)
  vim.cmd("diffoff")
  pane.reveal()
  vim.cmd([[setlocal statusline=draft\ %m\ \ :wq\ shows\ it\ in\ the\ diff,\ then\ a\ accepts\ it]])
  return buffer
end

function M.is_open(buffer)
  return buffer ~= nil and vim.api.nvim_buf_is_loaded(buffer)
end

return M
