-- Keeps code lenses current. Neovim 0.12 follows edits by itself; older ones have to be driven.
local server = require("sidecar.server")

local M = {}

local codelens = vim.lsp.codelens

local function fetch(client, buffer)
  local params = { textDocument = { uri = vim.uri_from_bufnr(buffer) } }
  local found, problem = server.try("textDocument/codeLens", params, buffer)
  if not problem and vim.api.nvim_buf_is_loaded(buffer) then
    codelens.on_codelens(nil, found or {}, { bufnr = buffer, client_id = client.id })
  end
end

function M.refresh()
  local client = server.client()
  if client and codelens.enable then
    vim.lsp.handlers["workspace/codeLens/refresh"](nil, nil, { client_id = client.id })
  elseif client then
    for _, buffer in ipairs(vim.lsp.get_buffers_by_client_id(client.id)) do
      if vim.fn.bufwinid(buffer) ~= -1 then
        server.run(fetch, client, buffer)
      end
    end
  end
end

function M.show(client, buffer)
  if codelens.enable then
    return codelens.enable(true, { bufnr = buffer })
  end
  vim.api.nvim_create_autocmd({ "BufEnter", "BufWritePost", "InsertLeave" }, {
    group = vim.api.nvim_create_augroup("sidecar.lenses." .. buffer, {}),
    buffer = buffer,
    callback = function()
      server.run(fetch, client, buffer)
    end,
  })
  server.run(fetch, client, buffer)
end

return M
