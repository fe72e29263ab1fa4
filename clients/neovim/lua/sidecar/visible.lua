-- Spells out, as in <U+202E>, the characters that a model reads and a person does not see.

-- Unicode's controls, format characters and line separators, with the variation selectors and blank letters.
-- stylua: ignore
local HIDDEN = {
  { 0x00, 0x08 }, { 0x0B, 0x1F }, { 0x7F, 0x9F }, { 0xAD, 0xAD }, { 0x34F, 0x34F }, { 0x600, 0x605 },
  { 0x61C, 0x61C }, { 0x6DD, 0x6DD }, { 0x70F, 0x70F }, { 0x890, 0x891 }, { 0x8E2, 0x8E2 }, { 0x115F, 0x1160 },
  { 0x17B4, 0x17B5 }, { 0x180B, 0x180F }, { 0x200B, 0x200F }, { 0x2028, 0x202E }, { 0x2060, 0x206F },
  { 0x2800, 0x2800 }, { 0x3164, 0x3164 }, { 0xD800, 0xDFFF }, { 0xFE00, 0xFE0F }, { 0xFEFF, 0xFEFF },
  { 0xFFA0, 0xFFA0 }, { 0xFFF9, 0xFFFB }, { 0x110BD, 0x110BD }, { 0x110CD, 0x110CD }, { 0x13430, 0x1343F },
  { 0x1BCA0, 0x1BCA3 }, { 0x1D173, 0x1D17A }, { 0xE0000, 0xE0FFF },
}
local JOINERS = { [0x200C] = true, [0x200D] = true }
local EMOJI_STYLE = 0xFE0F

local function is_hidden(code)
  for _, range in ipairs(HIDDEN) do
    if code <= range[2] then
      return code >= range[1]
    end
  end
  return false
end

local function shapes_an_emoji_or_word(code, before)
  return (JOINERS[code] or code == EMOJI_STYLE) and before > 0xFF and before ~= code and not JOINERS[before]
end

local function spell(run)
  local before = 0
  return run:gsub("[^\128-\191][\128-\191]*", function(character)
    local code = #character == 1 and character:byte() or vim.fn.char2nr(character)
    local hidden = is_hidden(code) and not shapes_an_emoji_or_word(code, before)
    before = code
    return hidden and ("<U+%04X>"):format(code) or nil
  end)
end

return function(text)
  return (text:gsub("[^\n\t -~]+", spell))
end
