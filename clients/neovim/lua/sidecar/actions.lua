-- The commands behind the server's lenses and code actions.
local buffers = require("sidecar.buffers")
local decisions = require("sidecar.decisions")
local lenses = require("sidecar.lenses")
local review = require("sidecar.review")
local server = require("sidecar.server")

--- Run a command that changes notes, and show what it has changed.
local function on_server(command)
  server.run(function()
    server.call("workspace/executeCommand", { command = command.command, arguments = command.arguments })
    buffers.reload()
    lenses.refresh()
  end)
end

return {
  ["sidecar.showDiff"] = function(command)
    server.run(review.open, command.arguments[1])
  end,

  ["sidecar.accept"] = function(command)
    server.run(decisions.accept, command.arguments[1])
  end,

  ["sidecar.reject"] = function(command)
    decisions.ask_reason(function(reason)
      server.run(decisions.reject, command.arguments[1], reason)
    end)
  end,

  ["sidecar.openNote"] = function(command)
    vim.cmd("hide buffer " .. buffers.of_note(vim.uri_to_fname(command.arguments[1])))
    vim.bo.buflisted = true
  end,

  ["sidecar.rememberSelection"] = on_server,
  ["sidecar.stillTrue"] = on_server,
}
