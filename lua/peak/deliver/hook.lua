-- The part of a result that is the same in every project: a file of hooks/, with the wrapper's text in it.
local blocks = require("peak.deliver.blocks")
local files = require("peak.files")
local tools = require("peak.tools")
local wrapper = require("peak.build.wrapper")

local hook = {}

---@param name string of a file in hooks/
---@return string
function hook.read(name)
  return (assert(files.read(("%s/lua/peak/deliver/hooks/%s"):format(tools.home, name))):gsub("\r", ""))
end

---@param name string
---@param draft peak.Draft
---@return string
function hook.with_wrapper(name, draft)
  local subjects = { blocks.whole({ candidate = draft.subject, switch = draft.placing.switch }) }
  local variables = {}
  for _, variable in ipairs(draft.variables) do
    table.insert(variables, variable.name)
  end
  for _, block in ipairs(draft.placing.others) do
    table.insert(subjects, blocks.whole(block))
    for _, line in ipairs(block.lines) do
      table.insert(variables, line.variable)
    end
  end
  return wrapper.fill(hook.read(name), "# {{wrapper}}\n", wrapper.text(draft.project, draft.own, subjects, variables))
end

return hook
