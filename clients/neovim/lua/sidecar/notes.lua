-- `:Sidecar deliveries` and `:Sidecar doubts`: lists of notes, with a key for each thing to do about one.
local buffers = require("sidecar.buffers")
local keys = require("sidecar.keys")
local pane = require("sidecar.pane")
local say = require("sidecar.say")
local server = require("sidecar.server")

local M = {}

local KEYS = "<CR> open  [w]rong  [n]ot relevant  [K]eep  still [t]rue  [f]orget  [q]uit"
local MOST_RECEIPTS = 50

--- The way to read each open list again, by its buffer.
local refreshers = {}

local function received_row(receipt, note, cause)
  local ref = note.movedTo or note.ref
  return { ref = ref, receipt = receipt.id, text = ("%s  %s  %s"):format(receipt.at, ref, cause) }
end

local function deliveries()
  local found, problem = server.try("context/receipts", { limit = MOST_RECEIPTS })
  local rows = {}
  for _, receipt in ipairs(found and found.receipts or {}) do
    local terms = table.concat(receipt.terms, " ")
    for _, note in ipairs(receipt.delivered) do
      table.insert(rows, received_row(receipt, note, note.guard and "guard: " .. note.guard or terms))
    end
    for _, note in ipairs(receipt.leads or {}) do
      table.insert(rows, received_row(receipt, note, "lead: " .. terms))
    end
  end
  return rows, problem
end

local function doubts()
  local found, problem = server.try("knowledge/doubts")
  local rows = {}
  for _, note in ipairs(found and found.notes or {}) do
    local words = { note.ref }
    for _, complaint in ipairs(note.complaints) do
      table.insert(words, "disputed: " .. complaint)
    end
    for _, source in ipairs(note.changedSources) do
      table.insert(words, source .. " changed")
    end
    table.insert(rows, { ref = note.ref, text = table.concat(words, "  ") })
  end
  return rows, problem
end

local function report(done, result)
  if type(result) == "table" then
    local undo = result.proposalId and ". Undo it with: sidecar proposal revert " .. result.proposalId or ""
    say.info(("%s %s%s"):format(done, result.ref, undo))
  end
end

local function open_note(row)
  local note = server.call("knowledge/show", { ref = row.ref })
  if note then
    vim.cmd("aboveleft sbuffer " .. buffers.of_note(note.path))
  end
end

local function mark_wrong(row)
  local reason = vim.fn.input("What is wrong with it? ")
  if reason:find("%S") then
    report("Disputed", server.call("feedback/record", { ref = row.ref, signal = "negative", reason = reason }))
  end
end

local function mark_irrelevant(row)
  report("Lowered", server.call("feedback/record", { ref = row.ref, signal = "irrelevant", receiptId = row.receipt }))
end

local function settle(row)
  report("Kept", server.call("feedback/settle", { ref = row.ref }))
end

--- The server asks about each source that is gone.
local function still_true(row)
  local note = server.call("knowledge/show", { ref = row.ref })
  if note then
    local command = { command = "sidecar.stillTrue", arguments = { vim.uri_from_fname(note.path) } }
    report("Confirmed", server.call("workspace/executeCommand", command))
    buffers.reload()
  end
end

local function offer_to_exclude(ref)
  local answer = vim.fn.input("It is read-only. Exclude it from searches and prompts? [y/N] ")
  local excluded = answer:lower():match("^y") and server.call("knowledge/exclude", { ref = ref })
  if excluded then
    say.info(("Excluded %s. To have it back, take %s out of %s"):format(ref, excluded.pattern, excluded.file))
  end
end

local function forget(row)
  local result, problem, refusal = server.try("knowledge/forget", { ref = row.ref })
  if refusal and refusal.excludable then
    offer_to_exclude(refusal.excludable)
  elseif problem then
    say.error(problem)
  else
    report("Archived", result)
  end
end

local VERBS = { w = mark_wrong, n = mark_irrelevant, K = settle, t = still_true, f = forget }

--- Put rows in a list's buffer. The cursor stays on its row, wherever that goes.
local function fill(buffer, rows, before, if_none)
  local window = vim.fn.win_findbuf(buffer)[1]
  local under_cursor = window and before[vim.api.nvim_win_get_cursor(window)[1]]
  local lines = vim.tbl_map(function(row)
    return (row.text:gsub("[\r\n]", " "))
  end, rows)
  pane.fill(buffer, #rows > 0 and table.concat(lines, "\n") or if_none)
  for number, row in ipairs(under_cursor and rows or {}) do
    if row.ref == under_cursor.ref and row.receipt == under_cursor.receipt then
      return vim.api.nvim_win_set_cursor(window, { number, 0 })
    end
  end
end

local function open(name, list, if_none)
  local rows, problem = list()
  if problem then
    return say.error(problem)
  elseif #rows == 0 then
    return say.info(if_none)
  end
  local buffer = pane.buffer(name)
  pane.open("botright", buffer)
  vim.cmd("setlocal cursorline statusline=" .. vim.fn.escape(KEYS, " "))
  fill(buffer, rows, {}, if_none)

  refreshers[buffer] = function()
    local latest, failure = list()
    if vim.api.nvim_buf_is_valid(buffer) then
      fill(buffer, latest, rows, failure or if_none)
      rows = latest
    end
  end
  local function row_at_cursor()
    return rows[vim.fn.line(".")]
  end
  local function run(verb, row)
    if row then
      server.run(verb, row)
    end
  end
  pane.map(buffer, "q", function()
    pane.close(buffer)
  end)
  pane.map(buffer, "<CR>", function()
    run(open_note, row_at_cursor())
  end)
  for key, verb in pairs(VERBS) do
    keys.map(buffer, key, row_at_cursor, function(row)
      run(verb, row)
    end)
  end
end

function M.deliveries()
  open("deliveries", deliveries, "No note has been delivered lately.")
end

function M.doubts()
  open("doubts", doubts, "No note is stale or disputed.")
end

--- Read the open lists again.
function M.follow()
  for buffer, refresh in pairs(refreshers) do
    if vim.api.nvim_buf_is_valid(buffer) then
      server.run(refresh)
    else
      refreshers[buffer] = nil
    end
  end
end

return M
