-- Text on its way to or from a shell, a key or a message.
local private = require("peak.private")

local text = {}

---@param word string
---@return string # one shell word
function text.quote(word)
  return word:match("^[%w_@%%+=:,./-]+$") or ("'" .. word:gsub("'", [['\'']]) .. "'")
end

---@param words string[]
---@return string
function text.join(words)
  local quoted = {}
  for i, word in ipairs(words) do
    quoted[i] = text.quote(word)
  end
  return table.concat(quoted, " ")
end

---Splits as a shell would, but expands nothing.
---@param line string
---@return string[]? # nil if a quote is left open
function text.split(line)
  local words, word, quote, escaped = {}, nil, nil, false
  for char in line:gmatch(".") do
    if escaped then
      word, escaped = word .. (quote and not char:match('["\\$`]') and "\\" or "") .. char, false
    elseif char == "\\" and quote ~= "'" then
      word, escaped = word or "", true
    elseif char == quote then
      quote = nil
    elseif not quote and char:match("['\"]") then
      word, quote = word or "", char
    elseif not quote and char:match("%s") then
      words[#words + 1], word = word, nil
    else
      word = (word or "") .. char
    end
  end
  words[#words + 1] = word
  return not quote and words or nil
end

---64-bit FNV-1a. Journals and committed profiles hold these, so it cannot change.
---@param bytes string
---@return string
function text.digest(bytes)
  local digest, stretch = 0xcbf29ce484222325, 4096
  for first = 1, #bytes, stretch do -- a call for each byte would take three times as long
    local codes = { bytes:byte(first, first + stretch - 1) }
    for i = 1, #codes do
      digest = (digest ~ codes[i]) * 0x100000001b3
    end
  end
  return ("%016x"):format(digest)
end

---@param a string
---@param b string
---@return integer
local function edit_distance(a, b)
  local previous = {}
  for j = 0, #b do
    previous[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      row[j] = math.min(previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
    end
    previous = row
  end
  return previous[#b]
end

---@param word string
---@param choices string[]
---@return string nearest
---@return number distance
function text.nearest(word, choices)
  local best, least = choices[1], math.huge
  for _, choice in ipairs(choices) do
    local distance = edit_distance(word:sub(1, 80):lower(), choice:lower())
    if distance < least then
      best, least = choice, distance
    end
  end
  return best, least
end

---@param seconds number
---@return string # as PEAK_BUDGET is written
function text.duration(seconds)
  local whole = math.max(0, math.ceil(seconds))
  if whole < 600 then
    return whole .. "s"
  end
  return whole < 7200 and math.ceil(whole / 60) .. "m" or math.ceil(whole / 3600) .. "h"
end

---@param log_ratio number
---@return string # such as "+4.2%"
function text.gain(log_ratio)
  return ("%+.1f%%"):format(100 * (math.exp(log_ratio) - 1))
end

---@param estimate {mean: number, low: number, high: number} log ratios
---@return string
function text.estimate(estimate)
  if estimate.low == estimate.high then
    return text.gain(estimate.mean)
  end
  return ("%s (%s to %s)"):format(text.gain(estimate.mean), text.gain(estimate.low), text.gain(estimate.high))
end

---The end of a log, indented to sit under a message. Only the terminal shows it.
---@param log string
---@param count? integer
---@return string
function text.tail(log, count)
  local lines = {}
  for line in log:sub(-8000):gmatch("[^\r\n]+") do
    lines[#lines + 1] = "    " .. line:sub(1, 300)
  end
  return private.withhold(table.concat(lines, "\n", math.max(1, #lines - (count or 12) + 1)))
end

---@param count integer
---@param noun string
---@return string # "1 variant", "2 variants"
function text.count(count, noun)
  return ("%s %s%s"):format(count, noun, count == 1 and "" or "s")
end

---@param names string[]
---@return string # the first few, and how many more there are
function text.some(names)
  local shown = math.min(#names, 3)
  return table.concat(names, ", ", 1, shown) .. (#names > shown and (" and %d more"):format(#names - shown) or "")
end

---The keys of `map` in order, since `pairs` differs from run to run.
---@generic K
---@param map table<K, any>
---@return K[]
function text.keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

return text
