-- Finds the line of a failed build's log that names the cause.
local tablex = require("pl.tablex")

---Lines that only say that something before them failed.
local ECHOES = {
  "^collect2: ",
  "linker command failed",
  "lto%-wrapper: fatal error: .* returned",
  "lto%-wrapper failed",
  "final link failed",
  "^compilation terminated",
  "^%S*make[^:]*: %*%*%* %[",
  "^%S*make[^:]*: %*%*%* Waiting",
  "^%S*make[^:]*: %*%*%* Deleting",
  "^ninja: build stopped",
}
local CAUSES = {
  "[Ee]rror:",
  "peak%-cc: stopped",
  "undefined reference",
  "multiple definition",
  "cannot find",
  "relocation .* against",
  "^%S*make[^:]*: %*%*%* ",
}
local MOST_BYTES = 300

---@param line string
---@param patterns string[]
---@return boolean
local function matches(line, patterns)
  return tablex.find_if(patterns, function(pattern)
    return line:find(pattern)
  end) ~= nil
end

---@param log string
---@return string
return function(log)
  local last, before_echo = nil, nil
  for line in log:gmatch("%S[^\r\n]*") do
    if matches(line, ECHOES) then
      before_echo = before_echo or last
    elseif matches(line, CAUSES) then
      return line:sub(1, MOST_BYTES)
    else
      last = line
    end
  end
  return (before_echo or last or "the build failed without a word"):sub(1, MOST_BYTES)
end
