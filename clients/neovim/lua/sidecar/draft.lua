-- A window for editing a proposal's content. Writing it only saves a draft, so no autosave accepts anything.
local pane = require("sidecar.pane")
local say = require("sidecar.say")
local server = require("sidecar.server")

local M = {}

local SAVE_TIMEOUT_MS = 30000

--- It waits, since :wq must not close a buffer whose text is not yet safe.
local function save(id, content)
  local saved, problem
  server.run(function()
    saved, problem = server.try("proposal/draft", { id = id, content = content })
  end)
  vim.wait(SAVE_TIMEOUT_MS, function()
    return (saved or problem) ~= nil
  end, 10)
  if not saved then
    say.error("The draft is not saved. " .. (problem or "The server does not answer."))
  end
  return saved
end

function M.open(proposal, on_saved)
  local buffer, text = pane.buffer("draft"), proposal.draft or proposal.content
  -- By this name the server knows which note to check and complete it as.
  vim.api.nvim_buf_set_name(buffer, ("sidecar-draft://%d?%s/draft"):format(buffer, proposal.id))
  local line_end = text:find("\r\n") and not text:find("[^\r]\n") and "\r\n" or "\n"
  local body = text:gsub(line_end, "\n"):gsub("\n$", "")
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.split(body, "\n", { plain = true }))
  vim.bo[buffer].buftype = "acwrite"
  vim.bo[buffer].modified = false
  vim.api.nvim_create_autocmd("BufWriteCmd", {
    buffer = buffer,
    callback = function()
      if save(proposal.id, table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), line_end) .. line_end) then
        vim.bo[buffer].modified = false
        vim.schedule(on_saved)
      end
    end,
  })
  pane.open("botright", buffer)
  vim.cmd("diffoff")
  pane.reveal()
  if server.client() then
    vim.lsp.buf_attach_client(buffer, server.client().id)
  end
  vim.cmd([[setlocal statusline=draft\ %m\ \ :wq\ shows\ it\ in\ the\ diff,\ then\ a\ accepts\ it]])
  return buffer
end

function M.is_open(buffer)
  return buffer ~= nil and vim.api.nvim_buf_is_loaded(buffer)
end

return M
