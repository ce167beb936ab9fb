local path = require("pl.path")
local project = require("support.project")
local shell = require("support.shell")

local SOURCE = [[
struct grid { int rows; double *cells; struct grid *next; };
int limits[4], scale;
int elsewhere(int);
static int twice(int n) { return 2 * n; }
static void clear(struct grid *g) { for (int i = 0; i < g->rows; i++) g->cells[i] = 0; }
int scalars(int n, int unused, int *out) { int m = n * scale; for (int i = 0; i < m; i++) out[i] = unused; return 0; }
int constant_subscript(void) { int s = 0; while (s < limits[2]) s++; return s; }
void unchanged_pointer(struct grid *grid) { clear(grid); }
int through_call(int n) { int s = 0; for (int i = twice(n); i; i--) s += i; return s; }
int array(int *a, int n) { int s = 0; for (int i = 0; i < n; i++) if (a[i]) s++; return s; }
int moving_pointer(struct grid *g) { int s = 0; for (; g->rows; g = g->next) s++; return s; }
int other_file(int n) { return elsewhere(n); }
]]

local check = path.exists(shell.root .. "/build/bin/peak-context") and it or pending

describe("peak-context", function()
  after_each(project.remove_all)

  local function analyse(name)
    local file = project.new({ ["f.c"] = SOURCE }).dir .. "/f.c"
    return shell.tool(("peak-context %s %s"):format(name, shell.quote(file))).json
  end

  for name, expected in pairs({
    scalars = "n scale",
    constant_subscript = "limits[2]",
    unchanged_pointer = "grid->rows",
    through_call = "n",
  }) do
    check("finds the context of " .. name, function()
      local texts = {}
      for i, variable in ipairs(analyse(name).variables) do
        texts[i] = variable.text
      end
      assert.equal(expected, table.concat(texts, " "))
    end)
  end

  for name, why in pairs({ array = "contents of a,", moving_pointer = "not a scalar", other_file = "another file" }) do
    check("refuses " .. name, function()
      assert.matches(why, analyse(name).why, 1, true)
    end)
  end
end)
