-- Messages, which may quote a note.
local visible = require("sidecar.visible")

local function at(level)
  return function(message)
    -- Scheduled, since an error shown inside an autocommand or a command aborts it with a traceback.
    vim.schedule(function()
      vim.notify("Sidecar: " .. visible(message), level)
    end)
  end
end

return { info = at(vim.log.levels.INFO), error = at(vim.log.levels.ERROR) }
