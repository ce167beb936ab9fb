-- The back end for CMake: a file for the end of the top CMakeLists.txt, which puts the wrapper in front of the
-- compiler for the targets defined by then.
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local generated = require("peak.project.generated")
local hook = require("peak.deliver.hook")
local lines = require("peak.deliver.lines")
local options = require("peak.toolchain.options")
local path = require("pl.path")
local tablex = require("pl.tablex")

local OPENING = "# Compiler flags tuned by peak. Commit this file; `cmake -DPEAK_TUNED=no` builds without them."

---@param shell_text string
---@return string # one argument of a CMake command
local function argument(shell_text)
  return shell_text:match("^[%w_@%%+=:,./-]+$") or ('"%s"'):format((shell_text:gsub('[\\"$;]', "\\%0")))
end

---@param draft peak.Draft
---@return string
local function render(draft)
  local project, compiler = draft.project, draft.own:under(draft.subject)
  local result = fragments.header(OPENING, compiler, draft.subject, draft.claim)
  table.insert(result, ("set(peak_format %d)"):format(fragments.FORMAT))
  for _, variable in ipairs(draft.variables) do
    local name = "peak_" .. variable.name .. (variable.sources and "." .. variable.sources or "")
    local flags = tablex.imap(argument, options.group(compiler:resolve(variable.words)))
    local first, rest = ("set(%s %%s)"):format(name), ("list(APPEND %s %%s)"):format(name)
    tablex.insertvalues(result, lines.pack(flags[1] and flags or { '""' }, first, rest))
  end
  local build_type = generated.cmake_variable(project.base.root .. "/" .. project.build_dir, "CMAKE_BUILD_TYPE")
  table.insert(result, ("set(peak_build_type %s)"):format(argument(#draft.subject > 0 and build_type or "")))
  return fragments.join(result, hook.with_wrapper("cmake.cmake", draft))
end

---@type peak.Backend
return {
  read = require("peak.deliver.read_cmake"),
  lacks = { compiler = true },
  serves = function()
    return true
  end,
  render = render,
  unreached = "it is no target of this CMake project, but of an ExternalProject or a custom command. "
    .. "Use add_subdirectory, or tune that project by itself",
  engage = function(project, tree, name)
    local list = files.parent(name) .. "/CMakeLists.txt"
    local content = files.read(project.trees:file(tree, list)) or ""
    files.write(assert(project.trees:place(tree, list)), ("%s\ninclude(%s)\n"):format(content, path.basename(name)))
  end,
  instruction = function(_, name)
    local list = path.normpath(files.parent(name) .. "/CMakeLists.txt")
    return ("end %s with `include(%s OPTIONAL)`"):format(list, path.basename(name))
  end,
  reminder = "Run cmake again in a build folder that is older than the file.",
}
