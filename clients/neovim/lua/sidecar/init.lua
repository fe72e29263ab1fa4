-- The public face: see :help sidecar.
local buffers = require("sidecar.buffers")
local lenses = require("sidecar.lenses")
local say = require("sidecar.say")
local server = require("sidecar.server")

local M = {}

local options = {}

local function project_root()
  local cwd = vim.fn.getcwd()
  local folder, below = cwd, nil
  while folder ~= below do
    if vim.loop.fs_stat(folder .. "/sidecar.toml") or vim.loop.fs_stat(folder .. "/.git") then
      return folder
    end
    folder, below = vim.fn.fnamemodify(folder, ":h"), folder
  end
  return cwd
end

local function with_words(words, prompt, act)
  if words then
    return server.run(act, words)
  end
  vim.ui.input({ prompt = prompt }, function(typed)
    if typed and typed ~= "" then
      server.run(act, typed)
    end
  end)
end

local function capabilities()
  local usual = options.capabilities or vim.lsp.protocol.make_client_capabilities()
  return vim.tbl_deep_extend("force", usual, { experimental = { sidecarViews = true } })
end

local function warn_if_untrusted()
  local status = server.try("sidecar/status")
  if status and status.awaitsTrust then
    say.info(("%s waits for your trust. Run :Sidecar trust"):format(status.awaitsTrust.file))
  end
end

local function follow_state(_, news)
  require("sidecar.notes").follow()
  if vim.tbl_contains(news.changed or {}, "settings") then
    server.run(warn_if_untrusted)
  end
end

function M.setup(given)
  options = given or {}
  M.restart()
end

function M.restart()
  local cmd = options.cmd or "sidecar"
  local root = options.root and vim.fn.fnamemodify(options.root, ":p") or project_root()
  if vim.fn.isdirectory(root) == 0 then
    return say.error(("The root %s is not a folder."):format(root))
  end
  server.start({
    cmd = type(cmd) == "string" and { vim.fn.expand(cmd), "serve", "--stdio" } or cmd,
    root_dir = vim.loop.fs_realpath(root),
    init_options = options.settings,
    capabilities = capabilities(),
    commands = require("sidecar.actions"),
    handlers = {
      ["proposal/didChange"] = function()
        lenses.refresh()
        require("sidecar.review").follow()
      end,
      ["sidecar/didChange"] = follow_state,
    },
    on_attach = function(client, buffer)
      lenses.show(client, buffer)
      if options.on_attach then
        options.on_attach(client, buffer)
      end
    end,
  })
  buffers.follow()
end

function M.review(id)
  server.run(require("sidecar.review").open, id)
end

function M.deliveries()
  server.run(require("sidecar.notes").deliveries)
end

function M.doubts()
  server.run(require("sidecar.notes").doubts)
end

-- These two ask questions, so they run in a terminal.
function M.init()
  server.in_terminal("init")
end

function M.trust()
  server.in_terminal("trust")
end

function M.search(query)
  with_words(query, "Search notes: ", require("sidecar.search"))
end

function M.explain(prompt)
  with_words(prompt, "Prompt: ", require("sidecar.explain"))
end

return M
