local subcommands = { "deliveries", "doubts", "explain", "init", "restart", "review", "search", "trust" }

vim.api.nvim_create_user_command("Sidecar", function(command)
  local name, words = command.args:match("^%s*(%S*)%s*(.-)%s*$")
  if not vim.tbl_contains(subcommands, name) then
    return require("sidecar.say").error("Use :Sidecar with one of: " .. table.concat(subcommands, ", "))
  end
  require("sidecar")[name](words ~= "" and words or nil)
end, {
  nargs = "*",
  desc = "Review, search and explain an agent's notes",
  complete = function(_, line)
    local typed = line:match("^%s*%S+%s+(%S*)$")
    return vim.tbl_filter(function(name)
      return typed ~= nil and vim.startswith(name, typed)
    end, subcommands)
  end,
})
