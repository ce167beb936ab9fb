-- Profiles the workloads, to prove that they run the code just built and to find the hot files.
local elsewhere = require("peak.project.elsewhere")
local files = require("peak.files")
local json = require("dkjson")
local options = require("peak.toolchain.options")
local progress = require("peak.progress")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")

local hot = {}

---Files are hot until they cover this much of the project's samples; one under LEAST_SHARE never is.
local COVERAGE, LEAST_SHARE = 0.95, 0.015
---So many stops see a file with a fifth of LEAST_SHARE 19 times in 20. A short workload is run again to reach
---them, within these limits: on a busy machine, a run of 20 ms may be stopped only once or twice.
local ENOUGH_STOPS, MOST_RUNS, MOST_SECONDS = 1000, 8, 1
---The hot set holds this much of them.
local SET_COVERAGE = 0.99
local OPENMP_LIBRARIES = { libgomp = true, libomp = true, libiomp5 = true }

---@class peak.HotFile: peak.Source
---@field share number of the training time

---@class peak.HotFunction
---@field name string
---@field file string?
---@field size integer bytes of code
---@field share number

---@class peak.Heat
---@field used string[] the products that some workload loads
---@field files peak.HotFile[] hottest first; empty if the profile cannot tell
---@field set string[]? the paths of the sources that hold nearly all of the project's own time, in order
---@field functions peak.HotFunction[] hottest first
---@field runnable table<string, number>? by workload, the mean number of threads that want a CPU
---@field openmp boolean? a workload loads an OpenMP library
---@field own_share number of the training time spent in code that peak compiles
---@field faults {count: integer, per_s: number}? page faults in the training workload that has the most
---@field elsewhere peak.Place[]? where the rest goes

---@param runner peak.Runner
---@param workload peak.Workload
---@param id? string a stored program's; without it, the one first built
---@return table? # what peak-profile wrote, with `product` set on the project's own modules
local function profile(runner, workload, id)
  local annex = runner.trees.annex
  local tick_ms = math.max(0.25, runner.expected[workload.name].wall_s * 1000 / 4000)
  local out = annex .. "/tmp/profile.json"
  os.remove(out)
  local argv = { annex .. "/tmp/peak-profile" }
  for _, name in ipairs({ "before", "after" }) do
    if runner.settings[name] then
      tablex.insertvalues(argv, { "--" .. name, runner.settings[name] })
    end
  end
  local command = text.join(tablex.insertvalues(argv, { out, workload.command, tostring(tick_ms) }))
  local run = runner:run({ id or false }, workload, { command = command, unchecked = true })[1]
  local result = json.decode(files.read(out) or "")
  if result and run.measured then
    result.faults = run.measured.faults
  end
  for _, module in ipairs(result and result.modules or {}) do
    local name = files.within(module.path, run.tree.seen)
    module.product = tablex.find(runner.store.products, name) and name or nil
  end
  return result
end

---@param runner peak.Runner
---@param workload peak.Workload
---@param pooled table its first profile, to which those of further runs are added
local function add_runs(runner, workload, pooled)
  for _ = 2, math.min(MOST_RUNS, MOST_SECONDS // runner.expected[workload.name].wall_s) do
    local more = pooled.stops < ENOUGH_STOPS and profile(runner, workload)
    if not more then
      return
    end
    pooled.samples, pooled.stops = pooled.samples + more.samples, pooled.stops + more.stops
    tablex.insertvalues(pooled.modules, more.modules)
  end
end

---@param name string
---@return string?
local function library_stem(name)
  return name:match("([^/]+)%.so[.%d]*$")
end

---@param workload peak.Workload
---@param result table
---@param products string[]
local function refuse_foreign_library(workload, result, products)
  local unloaded = {}
  for _, product in ipairs(products) do
    unloaded[library_stem(product) or ""] = product
  end
  for _, module in ipairs(result.modules) do
    unloaded[module.product and library_stem(module.product) or ""] = nil
  end
  for _, module in ipairs(result.modules) do
    local own = unloaded[library_stem(module.path)]
    if own and module.samples > 0.05 * result.samples then
      stop.because(
        "%s does not run the code just built: it loads %s in place of %s. "
          .. "Put LD_LIBRARY_PATH=%s in front of the command, or link with an $ORIGIN run path.",
        workload.name,
        module.path,
        own,
        files.parent(own)
      )
    end
  end
end

---The test for when tracing is not allowed, or the workload runs a copy of the program.
---@param runner peak.Runner
---@param workload peak.Workload
local function need_products(runner, workload)
  local run = runner:run({ false }, workload, { without_products = true })[1]
  if run.status == "ok" then
    stop.because(
      "%s does not run the code just built: it gives the same output without %s. "
        .. "Name the program by a relative path, such as ./%s, or check PEAK_GOAL.",
      workload.name,
      table.concat(runner.store.products, ", ", 1, math.min(3, #runner.store.products)),
      runner.store.products[1]
    )
  end
end

---Finds each function's source by name and size, since two files may have statics of one name.
---@param project peak.Project
---@return table<string, string[]> by_function source keys
---@return table<string, string[]> by_output those compiled straight into a linked file
---@return table<string, true>? names of all the functions, if the objects tell them
local function index_sources(project)
  local objects, sources_of, by_function, by_output = {}, {}, {}, {}
  local names, complete = {}, true
  for _, step in ipairs(project.steps) do
    for _, word in ipairs(step.arguments) do
      complete = complete and not options.traits(word).relinks_whole
    end
    if step.link and step.parts then
      for i, part in ipairs(step.parts) do
        objects[#objects + 1], sources_of[part.object] = part.object, { step.sources[i] }
      end
    elseif step.output and step.link then
      by_output[step.output] = step.sources
    elseif step.output then
      objects[#objects + 1], sources_of[step.output] = step.output, step.sources
    else
      for _, source in ipairs(step.sources) do
        local object = step.dir .. "/" .. (source:match("([^/]*)%.[^./]*$") or "") .. ".o"
        objects[#objects + 1], sources_of[object] = object, { source }
      end
    end
  end
  for _, object in ipairs(tools.code(project.base.root, objects, "--functions")) do
    complete = complete and object.functions ~= nil
    for _, defined in ipairs(object.functions or {}) do
      local key = defined.name .. " " .. defined.size
      by_function[key], names[defined.name] = by_function[key] or {}, true
      local source = sources_of[object.path][1]
      if not tablex.find(by_function[key], source) then
        table.insert(by_function[key], source)
      end
    end
  end
  return by_function, by_output, complete and names or nil
end

---@param a {share: number, name: string?, path: string?}
---@param b {share: number, name: string?, path: string?}
---@return boolean
local function hotter(a, b)
  return a.share > b.share or (a.share == b.share and (a.name or a.path) < (b.name or b.path))
end

---@class peak.Spot
---@field product string? nil: the project does not build `place`
---@field place string
---@field name string? the function, if it is known
---@field size integer?
---@field share number of the training time

---@param profiles table[]
---@return peak.Spot[] # all the time, in parts
local function spots_of(profiles)
  local spots = {}
  for _, result in ipairs(profiles) do
    local unit, unmapped = (1 - result.kernel) / math.max(1, result.samples) / #profiles, result.samples
    for _, module in ipairs(result.modules) do
      local where, unnamed = { product = module.product, place = module.path:match("[^/]*$") }, module.samples
      for _, sampled in ipairs(module.functions) do
        local spot = { name = sampled.name, size = sampled.size, share = sampled.samples * unit }
        table.insert(spots, tablex.update(spot, where))
        unnamed = unnamed - sampled.samples
      end
      table.insert(spots, tablex.update({ share = unnamed * unit }, where))
      unmapped = unmapped - module.samples
    end
    table.insert(spots, { place = "the kernel", share = result.kernel / #profiles })
    table.insert(spots, { place = "code that is in no file", share = unmapped * unit })
  end
  return spots
end

---@param ranked peak.HotFile[] hottest first
---@param total number of their shares
---@return string[]
local function hot_set(ranked, total)
  local set, covered = {}, 0
  for _, file in ipairs(ranked) do
    if covered < SET_COVERAGE * total and not file.untuned then
      table.insert(set, file.path)
    end
    covered = covered + file.share
  end
  table.sort(set)
  return set
end

---@param project peak.Project
---@param profiles table[]
---@param heat peak.Heat
local function attribute(project, profiles, heat)
  local by_function, by_output, compiled = index_sources(project)
  local shares, functions, placed, sources, rest = {}, {}, 0, {}, elsewhere.tally()
  for _, source in ipairs(project.sources) do
    sources[source.key] = source
  end
  for _, spot in ipairs(spots_of(profiles)) do
    local share, direct = spot.share, by_output[spot.product] or {}
    if not spot.product then
      rest:add(spot.place, share, spot.name)
    elseif not spot.name then
      heat.own_share = heat.own_share + share
    elseif compiled and not compiled[spot.name] and #direct == 0 then
      rest:add(("the parts of %s that are prebuilt or in another language"):format(spot.place), share, spot.name)
    else
      local keys = by_function[spot.name .. " " .. spot.size] or direct
      local file = #keys == 1 and sources[keys[1]].path or nil
      for _, key in ipairs(keys) do
        shares[key], placed = (shares[key] or 0) + share / #keys, placed + share / #keys
      end
      local label = spot.name .. " " .. (file or "")
      functions[label] = functions[label] or { name = spot.name, file = file, size = spot.size, share = 0 }
      functions[label].share, heat.own_share = functions[label].share + share, heat.own_share + share
    end
  end
  heat.elsewhere = rest:places()
  heat.functions = tablex.values(functions)
  table.sort(heat.functions, hotter)
  heat.functions = tablex.sub(heat.functions, 1, 30)

  local ranked, covered = {}, 0
  for key, share in pairs(placed >= 0.8 * heat.own_share and shares or {}) do
    ranked[#ranked + 1] = tablex.merge(sources[key], { share = share }, true)
  end
  table.sort(ranked, hotter)
  heat.set = hot_set(ranked, placed)
  for _, file in ipairs(ranked) do
    if covered < COVERAGE * placed and file.share >= LEAST_SHARE * placed then
      heat.files[#heat.files + 1], covered = file, covered + file.share
    end
  end
  heat.files = covered >= 0.7 * placed and heat.files or {}
end

---@param project peak.Project
---@param runner peak.Runner
---@return peak.Heat
function hot.find(project, runner)
  local heat, used, profiles, blind = { files = {}, functions = {}, runnable = {}, own_share = 0 }, {}, {}, false
  for _, workload in ipairs(runner.settings.workloads) do
    local result, loads_product = profile(runner, workload), false
    for _, module in ipairs(result and result.modules or {}) do
      heat.openmp = heat.openmp or OPENMP_LIBRARIES[library_stem(module.path)]
      if module.product then
        used[module.product], loads_product = true, true
      end
    end
    if result then
      refuse_foreign_library(workload, result, project.products)
      heat.runnable[workload.name] = result.runnable
    end
    if not loads_product then
      need_products(runner, workload)
      blind = true
    end
    if result and not workload.reference then
      if (result.faults or 0) > (heat.faults and heat.faults.count or 0) then
        heat.faults = { count = result.faults, per_s = result.faults / runner.expected[workload.name].wall_s }
      end
      add_runs(runner, workload, result)
      profiles[#profiles + 1] = result
    end
  end
  heat.used = blind and project.products or text.keys(used)
  if blind then
    progress.note("the workload could not be profiled, so every file counts as hot")
    heat.own_share = 1
  else
    attribute(project, profiles, heat)
  end
  return heat
end

---@param runner peak.Runner
---@param id string a stored program's
---@return {spots: peak.Spot[], samples: integer}? # of one run of each training workload
function hot.sample(runner, id)
  local profiles, samples = {}, 0
  for i, workload in ipairs(runner.training) do
    profiles[i] = profile(runner, workload, id)
    if not profiles[i] then
      return nil
    end
    samples = samples + profiles[i].samples
  end
  return { spots = spots_of(profiles), samples = samples }
end

return hot
