-- Buffers of real files: which ones the server sees, and keeping them level with the disk.
local server = require("sidecar.server")

local M = {}

local function is_file(buffer)
  local name = vim.api.nvim_buf_get_name(buffer)
  return vim.api.nvim_buf_is_loaded(buffer) and vim.bo[buffer].buftype == "" and name ~= "" and not name:find("://")
end

local function attach(buffer)
  local client = server.client()
  if not (client and is_file(buffer)) then
    return
  end
  local name = vim.api.nvim_buf_get_name(buffer):lower()
  local slashed = vim.fs and vim.fs.normalize or tostring
  local path = slashed(vim.fn.resolve(vim.api.nvim_buf_get_name(buffer)))
  local in_project = vim.startswith(path, slashed(server.root()):gsub("/$", "") .. "/")
  -- A user's own bundles lie outside the project, and only the server knows where.
  if in_project or vim.endswith(name, ".md") or vim.endswith(name, ".markdown") then
    vim.lsp.buf_attach_client(buffer, client.id)
  end
end

function M.follow()
  vim.api.nvim_create_autocmd({ "BufReadPost", "BufNewFile", "BufWritePost" }, {
    group = vim.api.nvim_create_augroup("sidecar.buffers", {}),
    callback = function(event)
      attach(event.buf)
    end,
  })
  vim.tbl_map(attach, vim.api.nvim_list_bufs())
end

function M.reload()
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    local is_there = is_file(buffer) and vim.loop.fs_stat(vim.api.nvim_buf_get_name(buffer))
    if is_there and not vim.bo[buffer].modified then
      vim.cmd("checktime " .. buffer)
    end
  end
end

--- The buffer of a note's file. An agent may have written it, so its modelines are not obeyed.
function M.of_note(path)
  local buffer = vim.fn.bufadd(path)
  vim.api.nvim_create_autocmd("BufReadPre", { buffer = buffer, once = true, command = "setlocal nomodeline" })
  return buffer
end

return M
