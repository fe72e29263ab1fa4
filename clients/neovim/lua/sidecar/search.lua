-- `:Sidecar search`: hits in the quickfix list.
local buffers = require("sidecar.buffers")
local history = require("sidecar.history")
local say = require("sidecar.say")
local server = require("sidecar.server")
local visible = require("sidecar.visible")

local MOST_HITS = 30

local function line_of(content, section)
  for number, line in ipairs(section and vim.split(content, "\n", { plain = true }) or {}) do
    if line:match("^#+%s+(.-)[%s#]*$") == section then
      return number
    end
  end
  return 1
end

return function(query)
  local found = server.call("knowledge/search", { query = query, limit = MOST_HITS, plain = true })
  if not found then
    return
  end
  local items = {}
  for _, hit in ipairs(found.hits) do
    local note = server.call("knowledge/show", { ref = hit.ref })
    if note then
      local mark = hit.mark and ("[%s] "):format(hit.mark) or ""
      table.insert(items, {
        bufnr = buffers.of_note(note.path),
        module = visible(hit.ref),
        lnum = line_of(note.content, hit.section),
        text = visible(("%s%s: %s"):format(mark, hit.title, hit.snippet):gsub("%s+", " ")),
      })
    end
  end
  vim.list_extend(items, history.items(query))
  if #items == 0 then
    return say.info(("No note of %s matches."):format(server.project()))
  end
  vim.fn.setqflist({}, " ", { title = ("Sidecar search in %s: %s"):format(server.project(), query), items = items })
  -- The list quotes notes, and Neovim reads modelines from it like any buffer.
  vim.cmd("botright copen | setlocal nomodeline")
end
