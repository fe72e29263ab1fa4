-- The one server process, and calls to it that read as straight-line code.
local say = require("sidecar.say")

local M = {}

local NOT_SET_UP = 'The server has not been started. Call require("sidecar").setup().'
local STOPPED = "The server is not running. See ~/.local/state/sidecar/sidecar.log, then run :Sidecar restart."

local current = { problem = NOT_SET_UP, waiting = {} }

-- Client functions became methods in Neovim 0.11.
local function invoke(client, name, ...)
  if vim.fn.has("nvim-0.11") == 1 then
    return client[name](client, ...)
  end
  return client[name](...)
end

local function resume(thread, ...)
  local ok, fault = coroutine.resume(thread, ...)
  if not ok then
    say.error(debug.traceback(thread, fault))
  end
end

local function wake_all(process)
  local waiting = process.waiting
  process.waiting = {}
  for thread in pairs(waiting) do
    resume(thread, process.problem and { message = process.problem })
  end
end

function M.start(config)
  local previous = M.client()
  if previous then
    invoke(previous, "stop")
  end
  local process = { waiting = {}, config = config }
  current = process
  if vim.fn.executable(config.cmd[1] or "") == 0 then
    process.problem = ("Cannot find the server `%s`. Install knowledge-sidecar, or give its path: %s"):format(
      config.cmd[1] or "",
      'require("sidecar").setup({ cmd = "/path/to/sidecar" })'
    )
    return say.error(process.problem)
  end
  config.name = "sidecar"
  -- The server must know of every unsaved edit by the time it is asked to write over one.
  config.flags = { debounce_text_changes = 0 }
  config.on_init = vim.schedule_wrap(function()
    process.ready = true
    wake_all(process)
  end)
  config.on_exit = vim.schedule_wrap(function()
    process.problem = STOPPED
    if not process.ready and process == current then
      -- Neovim keeps a server's stderr to itself, so the program is asked again, with no input.
      local said = vim.fn.systemlist(config.cmd, "\n")
      if #said > 0 then
        process.problem = "The server could not start: " .. table.concat(vim.list_slice(said, math.max(1, #said - 2)), "\n")
        say.error(process.problem)
      end
    end
    wake_all(process)
  end)
  if vim.fn.has("nvim-0.11") == 1 then
    process.id = vim.lsp.start(config, {
      attach = false,
      reuse_client = function()
        return false
      end,
    })
  else
    process.id = vim.lsp.start_client(config)
  end
  process.problem = not process.id and STOPPED or nil
end

function M.client()
  return not current.problem and vim.lsp.get_client_by_id(current.id) or nil
end

function M.root()
  return current.config.root_dir
end

--- The project that the server is in, as a person would write its path.
function M.project()
  return vim.fn.fnamemodify(M.root(), ":~")
end

--- Run one of the program's other commands.
function M.in_terminal(name)
  if not current.config then
    return say.error(NOT_SET_UP)
  end
  local command = {}
  for _, word in ipairs(current.config.cmd) do
    if word == "serve" then
      break
    end
    table.insert(command, word)
  end
  vim.cmd("botright new")
  vim.fn.termopen(vim.list_extend(command, { name }), { cwd = M.root() })
  vim.cmd("startinsert")
end

--- Run `task` so that it can use `try` and `call` without blocking the editor.
function M.run(task, ...)
  resume(coroutine.create(task), ...)
end

--- The result. Or else nil, what went wrong with its hint, and a refusal's data.
function M.try(method, params, buffer)
  local process, thread = current, coroutine.running()
  if not process.problem and not process.ready then
    process.waiting[thread] = true
    coroutine.yield()
  end
  local client = not process.problem and vim.lsp.get_client_by_id(process.id)
  local answered = vim.schedule_wrap(function(failure, result)
    if process.waiting[thread] then
      process.waiting[thread] = nil
      resume(thread, failure, result)
    end
  end)
  if not (client and invoke(client, "request", method, params or vim.empty_dict(), answered, buffer)) then
    return nil, process.problem or STOPPED
  end
  process.waiting[thread] = true
  local failure, result = coroutine.yield()
  if not failure then
    return result
  end
  local data = type(failure.data) == "table" and failure.data or {}
  local hint = data.hint
  if type(hint) == "string" and not failure.message:find(hint, 1, true) then
    return nil, failure.message .. " " .. hint, data
  end
  return nil, failure.message, data
end

--- The result, or nil once the user has been told why not.
function M.call(method, params)
  local result, problem = M.try(method, params)
  if problem then
    say.error(problem)
  end
  return result
end

return M
