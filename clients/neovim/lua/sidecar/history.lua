-- Past sessions and commits as quickfix items, each with a read-only buffer that is filled when it is opened.
local pane = require("sidecar.pane")
local server = require("sidecar.server")
local visible = require("sidecar.visible")

local M = {}

local MOST_HITS = 10
local LABELS = { session = "past session", commit = "commit" }

local function fill(buffer, id)
  local pages = {}
  local cursor
  repeat
    local page = server.call("history/show", { id = id, cursor = cursor })
    if not page then
      return
    end
    table.insert(pages, page.text)
    cursor = page.cursor
  until type(cursor) ~= "string"
  if vim.api.nvim_buf_is_loaded(buffer) then
    pane.fill(buffer, table.concat(pages, "\n\n"))
  end
end

--- It is unloaded when it is left, so a record that was forgotten does not open again.
local function buffer_of(hit)
  local buffer = vim.fn.bufadd(("sidecar://history/%s/%s"):format(hit.kind, hit.id))
  vim.api.nvim_clear_autocmds({ event = "BufReadCmd", buffer = buffer })
  vim.api.nvim_create_autocmd("BufReadCmd", {
    buffer = buffer,
    callback = function()
      vim.cmd("setlocal buftype=nowrite bufhidden=unload noswapfile noundofile nomodeline nomodifiable")
      server.run(fill, buffer, hit.id)
    end,
  })
  return buffer
end

--- There are none while history is off. Nor does a history that is broken cost the search its notes.
function M.items(query)
  local found = server.try("history/search", { query = query, limit = MOST_HITS })
  return vim.tbl_map(function(hit)
    return {
      bufnr = buffer_of(hit),
      module = ("%s, %s"):format(LABELS[hit.kind], hit.at:sub(1, 10)),
      lnum = 1,
      text = visible((("%s: %s"):format(hit.title, hit.snippet):gsub("%s+", " "))),
    }
  end, found and found.hits or {})
end

return M
