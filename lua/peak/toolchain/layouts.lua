-- Finds a type whose layout depends on the instruction set, as when a header aligns for the widest vectors in force.
-- Code that is built with the flags and code that is not would then read it differently. Sources that preprocess
-- differently under the flags are compiled both ways, and the types in their debug information are compared.
local files = require("peak.files")
local inventory = require("peak.toolchain.inventory")
local languages = require("peak.toolchain.languages")
local options = require("peak.toolchain.options")
local path = require("pl.path")
local safeguards = require("peak.toolchain.safeguards")
local tablex = require("pl.tablex")
local text = require("peak.text")

local layouts = {}

---Takes the name of its output, the flags on trial and then a compile. A compile that fails is the build's to report.
local SCRIPT = [[
list() {
  "$@" -O0 -g -gdwarf-4 -gno-split-dwarf -fno-debug-types-section -c -o "$out/x.o" &&
    readelf --debug-dump=rawline,info "$out/x.o" | grep -E "$wanted"
}
both() {
  name=$1 flags=$2 && shift 2
  "$@" -E -P >"$out/plain" && "$@" $flags -E -P >"$out/tuned" || return 0
  cmp -s "$out/plain" "$out/tuned" && ! grep -q vector_size "$out/plain" && return
  list "$@" >"$out/$name.plain"
  list "$@" $flags >"$out/$name.tuned"
}
wanted='DW_TAG|DW_AT_(name|byte_size|alignment|data_member_location|decl_file|type|upper_bound|count) *:|^  [0-9]+	'
]]

local RECORDS = tablex.makeset({ "structure_type", "class_type", "union_type" })
local TYPED = tablex.makeset({ "typedef", "variable" })

---@param listing string as readelf prints it
---@return table[] entries each with its tag, its attributes, its parent, and its children as a list
---@return table<string, string> files by number
local function parse(listing)
  local entries, by_offset, open, file_names = {}, {}, {}, {}
  for line in listing:gmatch("[^\n]+") do
    local depth, offset, tag = line:match("^ <(%d+)><(%x+)>.*DW_TAG_([%w_]+)")
    local attribute, value = line:match("DW_AT_([%w_]+)%s*: (.*)")
    local number, file = line:match("^  (%d+)\t%d+\t%d+\t%d+\t(.*)")
    if depth then
      local entry = { tag = tag, parent = open[depth - 1] }
      table.insert(entry.parent or {}, entry)
      table.insert(entries, entry)
      open[tonumber(depth)], by_offset[tonumber(offset, 16)] = entry, entry
    elseif attribute and entries[1] then
      entries[#entries][attribute] = value:gsub("^%(ind.-%): ", "")
    elseif number then
      file_names[number] = file
    end
  end
  for _, entry in ipairs(entries) do
    entry.type = entry.type and by_offset[tonumber(entry.type:match("0x(%x+)") or "0", 16)]
  end
  return entries, file_names
end

---@param entry table?
---@return string # its size, its alignment and the offsets of its members
local function shape_of(entry)
  if not entry or entry.tag == "pointer_type" or entry.tag == "reference_type" then
    return ""
  end
  local parts = { entry.byte_size or shape_of(entry.type), entry.alignment or "" }
  for _, child in ipairs(entry) do
    tablex.insertvalues(parts, { child.data_member_location or child.upper_bound or child.count })
  end
  return table.concat(parts, " ")
end

---@param listing string
---@param source string the name of the file that was compiled, whose own types no other file sees
---@return table<string, string> # the shapes of the types and variables that headers declare, by name
function layouts.shapes(listing, source)
  local entries, file_names = parse(listing)
  local shapes = {}
  for _, entry in ipairs(entries) do
    local outer = entry.parent and entry.parent.qualified
    entry.qualified = entry.name and entry.parent and (outer and outer .. "::" or "") .. entry.name
    local is_global = entry.parent and (entry.parent.tag == "compile_unit" or entry.parent.tag == "namespace")
    local is_type = (is_global and TYPED[entry.tag]) or (RECORDS[entry.tag] and entry.byte_size)
    if is_type and entry.qualified and path.basename(file_names[entry.decl_file] or "") ~= source then
      shapes[entry.qualified] = shape_of(entry)
    end
  end
  return shapes
end

---@param step peak.Step
---@return string[] # its options, less those that name a file to write or concern the link
local function reading_words(step)
  local words = {}
  for _, flag in ipairs(options.group(step.arguments)) do
    local own = assert(text.split(flag))
    local traits = options.traits(own[1])
    if own[1]:match("^[-@]") and own[1] ~= "-c" and not (traits.names_output or traits.dependencies or traits.link) then
      tablex.insertvalues(words, own)
    end
  end
  return words
end

---A program that is built whole for one instruction set agrees with itself on every layout.
---@param project peak.Project
---@param own peak.Compiler
---@return boolean # whether code that gets no flags from peak may use the project's types, or the reverse
function layouts.are_shared(project, own)
  local spared = safeguards.always_spared(project, own)[1]
  for _, source in ipairs(project.sources) do
    spared = spared or source.untuned
  end
  local has_library = project.makes_archives or safeguards.examine(project, own).has_library
  return has_library or (spared or inventory.libraries(project, own)[1]) ~= nil
end

---@param project peak.Project
---@param words string[] that choose the instructions
---@param deadline number
---@param tree? peak.Tree in which the default goal is built too; the baseline's unless given
---@return string? name of a type that they change
---@return boolean? late
function layouts.changed(project, words, deadline, tree)
  local units, base = inventory.of(project).units, project.base
  tree = tree or tablex.update(project.trees:tree("layouts"), { root = base.root, seen = base.seen, dir = base.dir })
  local folder = tree.scratch .. "/layouts"
  local lines = { SCRIPT, "out=" .. text.quote(folder) }
  for i, unit in ipairs(units) do
    if not (languages.of(unit.source.key) or {}).fortran then
      local dir = path.abspath(unit.step.dir, tree.seen)
      local argv = { "both", tostring(i), table.concat(words, " "), unit.step.compiler }
      tablex.insertvalues(argv, reading_words(unit.step))
      tablex.insertvalues(argv, { "-w", path.abspath(unit.source.key, tree.seen) })
      table.insert(lines, ("cd %s && %s"):format(text.quote(dir), text.join(argv)))
    end
  end
  files.make_folder(folder)
  files.write(folder .. "/run", table.concat(lines, "\n") .. "\ntrue\n")
  local job = { tree = tree, command = 'sh "$_PEAK_SCRIPT"', env = { _PEAK_SCRIPT = folder .. "/run", LC_ALL = "C" } }
  local late, changed = not project.make:run({ job }, deadline)[1].ok, nil
  for i, unit in ipairs(units) do
    local source = path.basename(unit.source.key)
    local plain = layouts.shapes(files.read(("%s/%d.plain"):format(folder, i)) or "", source)
    local tuned = layouts.shapes(files.read(("%s/%d.tuned"):format(folder, i)) or "", source)
    changed = tablex.filter(text.keys(plain), function(name)
      return tuned[name] and tuned[name] ~= plain[name]
    end)[1]
    if changed then
      break
    end
  end
  files.remove(folder)
  return changed, late and not changed
end

return layouts
