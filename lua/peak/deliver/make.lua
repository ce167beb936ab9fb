-- The back end for make, be the Makefile written by hand or by `configure`.
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local mechanism = require("peak.deliver.mechanism")
local path = require("pl.path")
local profiles = require("peak.toolchain.profile")
local tablex = require("pl.tablex")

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

---@type peak.Backend
return {
  read = require("peak.deliver.read"),
  ways = function(project, placing)
    local is_makes = not project.make.build_command
      or (project.by_make and default_makefile(project.base.root .. "/" .. project.build_dir))
    -- Only the shim can leave the commands of a debug build to the project's own compiler.
    local switches = placing
      and (placing.switch or tablex.find_if(placing.others, function(block)
        return block.switch
      end))
    return tablex.filter(is_makes and mechanism.ways(project) or {}, function(way)
      return way == "shim" or not switches
    end)
  end,
  render = function(project, compiler, subject, claim, name, way, placing)
    local id = candidate.spell(subject).profile
    local all = tablex.insertvalues({
      {
        tag = placing.tag,
        compiler = compiler:identity(id ~= nil),
        candidate = subject,
        switch = placing.switch,
        profile = id and profiles.folder(project, id),
        profile_id = id,
      },
    }, placing.others)
    table.sort(all, function(a, b)
      return a.tag < b.tag
    end)
    return fragments.render(compiler, subject, claim, mechanism.lines(project, compiler, all, name, way), placing)
  end,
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
      return ("end Makefile.am with `-include $(top_srcdir)/%s`"):format(name)
    elseif is_generated(project) and files.kind("Makefile.in") then
      return ("end Makefile.in with `-include @top_srcdir@/%s`"):format(name)
    end
    return ("end the Makefile%s with `-include %s`"):format(
      project.make.configure_command and "'s template" or "",
      name
    )
  end,
}
