-- `:Sidecar deliveries` and `:Sidecar doubts`: lists of notes, with a key for each thing to do about one.
local buffers = require("sidecar.buffers")
local pane = require("sidecar.pane")
local say = require("sidecar.say")
local server = require("sidecar.server")

local M = {}

local KEYS = "<CR> open  [w]rong  [n]ot relevant  [K]eep  [f]orget  [q]uit"

local function deliveries()
  local rows = {}
  for _, receipt in ipairs((server.call("context/receipts", { limit = 50 }) or {}).receipts or {}) do
    for _, note in ipairs(receipt.delivered) do
      local cause = note.guard and "guard: " .. note.guard or table.concat(receipt.terms, " ")
      local ref = note.movedTo or note.ref
      table.insert(rows, { ref = ref, receipt = receipt.id, text = ("%s  %s  %s"):format(receipt.at, ref, cause) })
    end
  end
  return rows
end

local function doubts()
  return vim.tbl_map(function(note)
    local causes = vim.list_extend({ note.ref }, note.complaints)
    for _, source in ipairs(note.changedSources) do
      table.insert(causes, source .. " changed")
    end
    return { ref = note.ref, text = table.concat(causes, "  ") }
  end, (server.call("knowledge/doubts") or {}).notes or {})
end

local function tell(done, method, params)
  local result = server.call(method, params)
  if result then
    local undo = result.proposalId and ". Undo it with: sidecar proposal revert " .. result.proposalId or ""
    say.info(("%s %s%s"):format(done, result.ref, undo))
  end
end

local verbs = {
  ["<CR>"] = function(row)
    local note = server.call("knowledge/show", { ref = row.ref })
    if note then
      vim.cmd("aboveleft sbuffer " .. buffers.of_note(note.path))
    end
  end,
  w = function(row)
    local reason = vim.fn.input("What is wrong with it? ")
    if reason:find("%S") then
      tell("Disputed", "feedback/record", { ref = row.ref, signal = "negative", reason = reason })
    end
  end,
  n = function(row)
    tell("Lowered", "feedback/record", { ref = row.ref, signal = "irrelevant", receiptId = row.receipt })
  end,
  K = function(row)
    tell("Kept", "feedback/settle", { ref = row.ref })
  end,
  f = function(row)
    tell("Archived", "knowledge/forget", { ref = row.ref })
  end,
}

local function open(name, list, if_none)
  local rows = list()
  if #rows == 0 then
    return say.info(if_none)
  end
  local buffer = pane.buffer(name)
  local function fill()
    local lines = vim.tbl_map(function(row)
      return (row.text:gsub("[\r\n]", " "))
    end, rows)
    pane.fill(buffer, table.concat(lines, "\n"))
  end
  pane.open("botright", buffer)
  vim.cmd("setlocal cursorline statusline=" .. vim.fn.escape(KEYS, " "))
  fill()
  pane.map(buffer, "q", function()
    pane.close(buffer)
  end)
  for key, verb in pairs(verbs) do
    pane.map(buffer, key, function()
      local row = rows[vim.fn.line(".")]
      server.run(function()
        if row then
          verb(row)
          local now = list()
          if vim.api.nvim_buf_is_valid(buffer) then
            rows = now
            fill()
          end
        end
      end)
    end)
  end
end

function M.deliveries()
  open("deliveries", deliveries, "No note has been delivered lately.")
end

function M.doubts()
  open("doubts", doubts, "No note is stale or disputed.")
end

return M
