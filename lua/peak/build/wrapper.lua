-- The wrapper is the one definition of what a candidate adds to a command. A result holds its text, and variants are
-- built by running the same text. It is wrapper/rules.sh, with a paragraph for each lever that is in use.
local candidate = require("peak.toolchain.candidate")
local choices = require("peak.build.choices")
local commands = require("peak.toolchain.commands")
local files = require("peak.files")
local levers = require("peak.toolchain.levers")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")

local wrapper = {}

---Paragraphs go in at these lines of the rules: at LEVERS, unless they start with RUN. One that has LEVERS itself puts
---what is above it at EARLY.
local EARLY, LEVERS, RUN = "# {{early}}\n", "# {{levers}}\n", "# {{run}}\n"
---The levers' paragraphs stand at 0, after those that decide which sources are tuned.
local ORDER = { hot = -3, ["hot-programs"] = -3, safeguards = -2, ["safe-fortran"] = -1, runtime = -1, mllvm = 1 }
---The paragraphs that read a variable of `choices.safeguards`.
local READERS = {
  safe_flags = { "safeguards" },
  safe_no_lto = { "safeguards" },
  safe_untuned = { "safeguards" },
  safe_fortran = { "safeguards", "safe-fortran" },
  safe_twins = { "twins" },
  hot_programs = { "hot-programs" },
}

---@param name string
---@return string?
local function paragraph(name)
  local content = files.read(("%s/lua/peak/build/wrapper/%s.sh"):format(tools.home, name))
  return content and content:gsub("\r", ""):gsub("# shellcheck[^\n]*\n", "")
end

---@param project peak.Project
---@param compiler peak.Compiler
---@param subjects peak.Candidate[] one for each block
---@param variables string[] the names of all their variables
---@return string[] # the names of the paragraphs that they need
local function paragraphs_for(project, compiler, subjects, variables)
  local names = { fortran = compiler.fortran }
  for _, variable in ipairs(variables) do
    tablex.update(names, tablex.makeset(READERS[variable] or {}))
  end
  for _, subject in ipairs(subjects) do
    for _, lever in ipairs(levers.all) do
      if lever.needed(subject) then
        names[lever.paragraph and lever.paragraph(subject) or lever.names[1]] = true
      end
    end
    names.hot = names.hot or candidate.having(subject, "confines")
    if candidate.having(subject, "relinks_whole") and commands.links_lack_maps(project) then
      names.paths = true
    end
    local has_lto = candidate.having(subject, "relinks_whole") or compiler:own_with("relinks_whole")
    if has_lto and (tablex.find(candidate.words(subject), "-mllvm") or candidate.having(subject, "needs_training")) then
      names.mllvm = compiler.family == "clang" or candidate.having(subject, "switches_compiler") or #subjects > 1 or nil
    end
  end
  local sorted = text.keys(names)
  table.sort(sorted, function(a, b)
    return (ORDER[a] or 0) < (ORDER[b] or 0) or ((ORDER[a] or 0) == (ORDER[b] or 0) and a < b)
  end)
  return sorted
end

---@param template string
---@param mark string a line of it, without its indentation
---@param content string lines, which get that indentation
---@return string
function wrapper.fill(template, mark, content)
  local from, to = assert(template:find(mark, 1, true))
  local before, indentation = template:sub(1, from - 1):match("^(.-)( *)$")
  return before .. content:gsub("[^\n]*\n", indentation .. "%0") .. template:sub(to + 1)
end

---@param project peak.Project
---@param compiler peak.Compiler
---@param subjects peak.Candidate[]
---@param variables? string[] the names of all their variables
---@return string # shell text, which needs $_peak_root and the function `choices`
function wrapper.text(project, compiler, subjects, variables)
  local early, late, run = "", "", ""
  for _, name in ipairs(paragraphs_for(project, compiler, subjects, variables or {})) do
    local content = paragraph(name) or ""
    local from, to = content:find(LEVERS, 1, true)
    if content:sub(1, #RUN) == RUN then
      run = run .. content:sub(#RUN + 1)
    else
      early, late = early .. content:sub(1, (from or 1) - 1), late .. content:sub((to or 0) + 1)
    end
  end
  local rules = wrapper.fill(assert(paragraph("rules")), RUN, run)
  return wrapper.fill(wrapper.fill(rules, LEVERS, late), EARLY, early)
end

---@param project peak.Project
---@param own peak.Compiler
---@param subject peak.Candidate
---@param tree peak.Tree
---@return string # the whole script that builds it there
function wrapper.for_variant(project, own, subject, tree)
  local compiler, data, variables = own:under(subject), {}, {}
  local exported = { _peak_root = project.make:result_dir_in(tree) }
  for _, more in ipairs(levers.answers("environment", subject, project)) do
    tablex.update(exported, more)
  end
  for _, line in ipairs(choices.lines(project, compiler, subject)) do
    local name = "peak_" .. line.name .. (line.sources and "." .. line.sources or "")
    table.insert(data, ("  choice %s %s\n"):format(text.quote(name), text.join(compiler:resolve(line.words))))
    table.insert(variables, line.name)
    if line.name == "switch" then
      exported._peak_switch = table.concat(line.words, " ")
    end
  end
  table.sort(data)
  local header = tablex.imap(function(name)
    return ("export %s=%s\n"):format(name, text.quote(exported[name]))
  end, text.keys(exported))
  return ("%schoices() {\n%s}\n%s"):format(
    table.concat(header),
    table.concat(data),
    wrapper.text(project, own, { subject }, variables)
  )
end

return wrapper
