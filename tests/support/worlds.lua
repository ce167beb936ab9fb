-- The programs that a replay tunes: those recorded in bench/recordings/, and made-up ones.
--
-- A recording measured the compile time and the share of the run time of each source, the length and noise of a run, and
-- the build time and gain of a grid of levels, link-time optimisation and levers. Other combinations are modelled as
-- sums of the differences between those. Single flags, the luck of placement and the hot set are modelled throughout.
-- Huge pages, `runtime` and Clang's second profile are offered only where the recording has them.
local json = require("dkjson")
local tablex = require("pl.tablex")
local utils = require("pl.utils")

local worlds = {}

local FOLDER = debug.getinfo(1, "S").source:match("^@(.*)tests/support/worlds%.lua$") .. "bench/recordings/"

-- The priors are fitted on the first half, so only the second tells how good they are.
worlds.FITTED = { "bzip2", "cmark", "lua5.4", "picosat", "zopfli", "jq" }
worlds.HELD_OUT = { "bc", "cadical", "gzip", "lz4", "sqlite3", "astyle" }
worlds.RECORDED = tablex.insertvalues(tablex.copy(worlds.FITTED), worlds.HELD_OUT)

-- `gains` are log speed-ups: `joint` is what link-time optimisation and a profile add together, and `clang_recipe` takes
-- the place of `clang` beside both. `slowed` is build time over the baseline's. A flag has an effect on a source with a
-- chance of a tenth of its weight; the effect is then drawn from `flags`, which gives rows like the recorded ones.
local PLAIN = {
  sources = { { "a", 2, 0.6 }, { "b", 1, 0.3 }, { "c", 1, 0.1 }, { "d", 4, 0 } },
  shares = { own = 1, libraries = 0, kernel = 0 },
  run_s = 0.2,
  noise = 0.013,
  solo_noise = 0.05,
  luck = 0.005,
  gains = {},
  slowed = { O3 = 1.25, instrumented = 1.7, lto_compile = 0.25, lto_link = 1.2, clang = 0.8 },
  flags = { mean = -0.006, deviation = 0.02 },
  planted = {}, -- further gains by flag, for all sources or by source; a string is how the flag fails
  together = nil, -- a function from the set of all choices to a further gain
  tilt = nil, -- the same to what one of two workloads gains more than their mean, and the other less
}

function worlds.made_up(name, fields)
  return tablex.update(tablex.merge(PLAIN, fields, true), { name = name })
end

function worlds.recorded(name)
  local recording, cells, noises = json.decode(utils.readfile(FOLDER .. name .. ".json")), {}, {}
  for _, cell in ipairs(recording.cells) do
    cells[table.concat(cell.with, " ")], noises[#noises + 1] = cell, cell.noise
  end
  local function over(with, without)
    return cells[with] and cells[without] and cells[with].gain - cells[without].gain
  end
  local own, recipe, both = cells[""], cells["O3 lto pgo"], over("O3 lto pgo", "O3")
  local gains = { O3 = cells.O3.gain, O2 = (cells.O2 or {}).gain, native = over("O3 native", "O3") }
  gains.lto, gains.pgo = over("O3 lto", "O3") or 0.25 * both, over("O3 pgo", "O3") or 0.7 * both
  gains.joint, gains.clang_recipe = both - gains.lto - gains.pgo, over("clang O3 lto pgo", "O3 lto pgo") or -0.01
  gains.clang = over("clang O3", "O3") or gains.clang_recipe
  for _, allocator in ipairs({ "mimalloc", "jemalloc", "mimalloc+hugepages", "jemalloc+hugepages" }) do
    gains[allocator] = over("O3 lto pgo " .. allocator, "O3 lto pgo")
  end
  gains.runtime, gains.context = over("O3 runtime", "O3"), over("clang O3 lto pgo context", "clang O3 lto pgo")
  -- A link that also compiles a source was recorded as a compile.
  local link_s = recipe.link_s > 0 and recipe.link_s or 0.8 * recipe.compile_s
  local clang = cells["clang O3 instrumented"]
  table.sort(noises)
  return worlds.made_up(name, {
    sources = recording.sources,
    shares = recording.shares,
    run_s = own.run_s,
    noise = noises[(#noises + 1) // 2],
    solo_noise = recording.solo_noise,
    gains = gains,
    slowed = {
      O3 = cells.O3.compile_s / own.compile_s,
      instrumented = cells["O3 instrumented"].compile_s / own.compile_s,
      lto_compile = (recipe.compile_s + recipe.link_s - link_s) / own.compile_s,
      lto_link = link_s / own.compile_s,
      clang = clang and clang.compile_s / cells["O3 instrumented"].compile_s or PLAIN.slowed.clang,
    },
  })
end

-- The same program on a machine that is so many times slower, and as noisy as PLAIN.
function worlds.slower(world, times)
  local sources = tablex.imap(function(source)
    return { source[1], times * source[2], source[3] }
  end, world.sources)
  local changed = { sources = sources, run_s = times * world.run_s, noise = PLAIN.noise, solo_noise = PLAIN.solo_noise }
  return tablex.merge(world, changed, true)
end

local USUAL = { O3 = 0.03, lto = 0.04, pgo = 0.1, joint = 0.03, clang = -0.02, clang_recipe = -0.03, native = 0.01 }
local NO_FLAGS = { mean = 0, deviation = 0 }

local function many_sources(count, seconds)
  local sources = {}
  for i = 1, count do
    sources[i] = { "s" .. i, seconds, i <= 10 and 0.5 ^ i or 0 }
  end
  return sources
end

worlds.MADE_UP = {
  usual = worlds.made_up("usual", { gains = USUAL }),
  dear_builds = worlds.made_up("dear_builds", { gains = USUAL, sources = many_sources(100, 0.5) }),
  large = worlds.made_up("large", { gains = USUAL, sources = many_sources(1000, 0.5) }),
  long_runs = worlds.made_up("long_runs", { gains = USUAL, run_s = 3 }),
  noisy = worlds.made_up(
    "noisy",
    { gains = { pgo = 0.26 }, flags = NO_FLAGS, noise = 0.4, alone = true, run_s = 0.02 }
  ),
  nothing = worlds.made_up("nothing", { flags = NO_FLAGS }),
  only_together = worlds.made_up("only_together", { gains = { lto = -0.02, pgo = -0.01, joint = 0.15 } }),
  only_level = worlds.made_up("only_level", { gains = { O3 = 0.19, lto = -0.1, pgo = -0.06 }, flags = NO_FLAGS }),
}

return worlds
