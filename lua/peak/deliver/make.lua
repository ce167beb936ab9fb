-- The back end for make, be the Makefile written by hand or by `configure`.
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local hook = require("peak.deliver.hook")
local lines = require("peak.deliver.lines")
local options = require("peak.toolchain.options")
local path = require("pl.path")
local profiles = require("peak.toolchain.profile")
local tablex = require("pl.tablex")
local targets = require("peak.deliver.targets")
local text = require("peak.text")
local wrapper = require("peak.build.wrapper")

local OPENING = "# Compiler flags tuned by peak. Commit this file; `make PEAK_TUNED=no` builds without them."

---@param folder string
---@return string? # the makefile that a plain make reads there
local function default_makefile(folder)
  for _, name in ipairs({ "GNUmakefile", "makefile", "Makefile" }) do
    if files.kind(folder .. "/" .. name) then
      return name
    end
  end
end

---@param project peak.Project
---@return boolean
local function is_generated(project)
  return (project.make.configure_command or project.make.build_command) ~= nil
end

---@param name string
---@param words string[] make text
---@return string[]
local function assignment(name, words)
  return lines.pack(words, ("peak_%s := %%s"):format(name), ("peak_%s += %%s"):format(name))
end

---What `native` stands for is long, so it has a variable of its own.
---@param draft peak.Draft
---@return string[]
local function own_assignments(draft)
  local compiler, tag, result = draft.own:under(draft.subject), draft.placing.tag, {}
  local native = ("$(peak_native%s)"):format(tag)
  for _, variable in ipairs(draft.variables) do
    local words = tablex.imap(function(flag)
      return flag == "'\0'" and native or lines.escape(flag)
    end, options.group(compiler:resolve(variable.words, "\0")))
    if variable.name == "switch" then -- plain paths, whose ~ the wrapper expands
      words = variable.words
    end
    if tablex.find(words, native) and not table.concat(result):find(native, 1, true) then
      tablex.insertvalues(result, assignment("native" .. tag, compiler:native().words))
    end
    local name = variable.name .. (variable.name == "keep" and "" or tag)
    tablex.insertvalues(result, assignment(name .. (variable.sources and "." .. variable.sources or ""), words))
  end
  return result
end

---@param block peak.Block
---@param draft peak.Draft
---@return string[]
local function kept_assignments(block, draft)
  local result, has_level = { ("peak_compiler%s := %s"):format(block.tag, block.compiler) }, false
  for _, line in ipairs(block.lines) do
    table.insert(result, line.text)
    has_level = has_level or line.variable == "level"
  end
  if not has_level then -- as before format 3
    table.insert(result, ("peak_level%s := %s"):format(block.tag, draft.own.level_word))
  end
  return result
end

---@param draft peak.Draft
---@return string
local function hook_text(draft)
  local switches = draft.placing.switch
    or tablex.find_if(draft.placing.others, function(block)
      return block.switch
    end)
  local paragraphs = switches and hook.read("compiler.mk") or ""
  if files.kind("Makefile.am") then
    local names = { name = draft.name, profile = draft.name:gsub("[^/]*$", profiles.FOLDER, 1) }
    paragraphs = paragraphs .. hook.read("automake.mk"):gsub("{{(%l+)}}", names)
  end
  return wrapper.fill(hook.with_wrapper("make.mk", draft), "# {{paragraphs}}\n", paragraphs)
end

---@param draft peak.Draft
---@return string
local function render(draft)
  local header = fragments.header("", draft.own:under(draft.subject), draft.subject, draft.claim)
  local by_tag = { [draft.placing.tag] = { header = tablex.sub(header, 2), lines = own_assignments(draft) } }
  for _, block in ipairs(draft.placing.others) do
    by_tag[block.tag] = { header = block.header, lines = kept_assignments(block, draft) }
  end
  local result = { OPENING }
  for i, tag in ipairs(text.keys(by_tag)) do
    if i > 1 then
      table.insert(result, "#")
    end
    tablex.insertvalues(result, by_tag[tag].header)
    if i == 1 then
      table.insert(result, "peak_format := " .. fragments.FORMAT)
    end
    tablex.insertvalues(result, by_tag[tag].lines)
  end
  return fragments.join(tablex.insertvalues(result, assignment("targets", targets(draft.project))), hook_text(draft))
end

---@type peak.Backend
return {
  read = require("peak.deliver.read"),
  serves = function(project)
    local folder = project.base.root .. "/" .. project.build_dir
    return not project.make.build_command or (project.by_make and default_makefile(folder) ~= nil)
  end,
  render = render,
  unreached = "a recipe names the compiler by its path, or runs it with another PATH. Use $(CC) there",
  engage = function(project, tree, name, deadline)
    if not is_generated(project) then
      local own = #project.make.call.makefiles == 0 and default_makefile(".")
      return tablex.insertvalues(own and { "-f", own } or {}, { "-f", name })
    end
    local failure = project.make:configure({ tree }, deadline)
    local folder = tree.root .. "/" .. project.build_dir
    local makefile = default_makefile(folder)
    if makefile then
      local line = ("\n-include %s\n"):format(path.relpath(project.trees:file(tree, name), path.normpath(folder)))
      local content = assert(files.read(folder .. "/" .. makefile))
      os.remove(folder .. "/" .. makefile) -- it may be a link, or read-only
      files.write(folder .. "/" .. makefile, content .. line)
    end
    return nil, failure
  end,
  instruction = function(project, name)
    if is_generated(project) and files.kind("Makefile.am") then
      return ("end Makefile.am with `-include $(top_srcdir)/%s`, then run `autoreconf -i`"):format(name)
    elseif is_generated(project) and files.kind("Makefile.in") then
      return ("end Makefile.in with `-include @top_srcdir@/%s`"):format(name)
    end
    return ("end the Makefile%s with `-include %s`"):format(
      project.make.configure_command and not default_makefile(".") and "'s template" or "",
      name
    )
  end,
}
