-- Runs each line of stdin, a JSON [code, arguments], and answers with a line of JSON.
_G.messages = {}
vim.notify = function(message)
  table.insert(_G.messages, message)
end

local unread = ""
vim.fn.stdioopen({
  on_stdin = function(channel, pieces)
    unread = unread .. table.concat(pieces, "\n")
    if vim.endswith(unread, "\n") then
      local request = vim.json.decode(unread)
      unread = ""
      local ok, value = pcall(function()
        return assert(loadstring(request[1]))(unpack(request[2]))
      end)
      vim.fn.chansend(channel, vim.json.encode({ ok = ok, value = value }) .. "\n")
    end
  end,
})
