-- Lays make text out in lines that a reviewer can read. No line is continued with a backslash,
-- which a stray space after it would undo.
local lines = {}

lines.WIDTH = 120

---Spreads words over as few lines as fit. A word that is too long gets a line of its own.
---@param words string[]
---@param first string a line, with %s for its words
---@param rest? string the same for later lines; `first` unless given
---@return string[]
function lines.pack(words, first, rest)
  local packed, held = {}, {}
  ---@return string
  local function line()
    local before, after = (packed[1] and rest or first):match("^(.*)%%s(.*)$")
    return ((before .. table.concat(held, " ") .. after):gsub("%s+$", ""))
  end
  for _, word in ipairs(words) do
    if held[1] and #line() + 1 + #word > lines.WIDTH then
      packed[#packed + 1], held = line(), {}
    end
    held[#held + 1] = word
  end
  packed[#packed + 1] = line()
  return packed
end

---@param shell_text string
---@return string # the same as the value of a make variable
function lines.escape(shell_text)
  return (shell_text:gsub("%$", "$$"):gsub("(\\*)#", "%1%1\\#"))
end

return lines
