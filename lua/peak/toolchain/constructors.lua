-- Finds the objects whose constructors and destructors must keep their order. A plain link runs them in the order of
-- its inputs. GCC's link-time optimisation reverses that, and any linker moves the code that it optimises as a block.
local inventory = require("peak.toolchain.inventory")
local tablex = require("pl.tablex")

local constructors = {}

---What a constructor may call without any other being able to tell: memory, strings, containers and exceptions.
local HARMLESS = {
  "^_GLOBAL_OFFSET_TABLE_$",
  "^__dso_handle$",
  "^atexit$",
  "^__cxa_",
  "^__gxx_personality",
  "^_Unwind_",
  "^__stack_chk_",
  "^__assert_fail$",
  "^abort$",
  "^__libc_single_threaded$",
  "^_*mem%l+$",
  "^__mem%l+_chk$",
  "^strn?[lc][emp][npy]$",
  "^[mc]alloc$",
  "^realloc$",
  "^free$",
  "^_Z[nd][wal]",
  "^_ZNSt8ios_base4Init",
  "^_ZNK?St7__cxx1112basic_string",
  "^_ZNK?St3__112basic_string",
  "^_ZNK?Ss",
  "^_ZNK?St8__detail",
  "^_ZSt%d+_Rb_tree",
  "^_ZSt%d+_Hash_bytes",
  "^_ZSt%d+__throw_",
  "^_ZSt9terminate",
  "^_ZT[VIS]N10__cxxabiv1",
}
local STANDARD_LIBRARY = { "^_ZT?%u?N?K?S[tsiod]", "^_ZT?%u?N?K?9__gnu_cxx" }
---The variable of <iostream>, which does its work once however many files have it.
local STREAMS = "__ioinit$"

---@param unit peak.Object
---@param defined table<string, true> the project's C names, and its operators new and delete
---@return boolean acts on what others can see
---@return boolean calls into the rest of the project
local function reach_of(unit, defined)
  local acts, calls = false, false
  for _, name in ipairs(unit.shared) do
    local is_harmless = not defined[name] and inventory.first({ name }, HARMLESS)
    if not is_harmless then
      acts = true
      calls = calls or defined[name] or (name:find("^_Z") ~= nil and not inventory.first({ name }, STANDARD_LIBRARY))
    end
  end
  return acts, calls
end

---A constructor that only fills its own file's variables matters once another can reach them.
---@param units peak.Object[]
---@return peak.Object[]
function constructors.ordered(units)
  local defined, acting, filling, any_calls = {}, {}, {}, false
  for _, unit in ipairs(units) do
    tablex.update(defined, tablex.makeset(unit.exports))
  end
  for _, unit in ipairs(units) do
    local acts, calls = reach_of(unit, defined)
    local has_state = tablex.find_if(unit.state, function(name)
      return not name:find(STREAMS)
    end)
    local most = math.max(unit.constructors, unit.destructors)
    -- Of a linked file only the number is known, in which the C run time has one.
    if acts or (has_state and most > 1) or (unit.kind ~= "object" and most > 2) then
      table.insert(acting, unit)
    elseif has_state then
      table.insert(filling, unit)
    end
    any_calls = any_calls or calls
  end
  local ordered, starting, ending = tablex.insertvalues(acting, any_calls and filling or {}), 0, 0
  for _, unit in ipairs(ordered) do
    starting, ending = starting + unit.constructors, ending + unit.destructors
  end
  return math.max(starting, ending) > 1 and ordered or {}
end

return constructors
