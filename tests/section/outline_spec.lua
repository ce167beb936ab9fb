local project = require("support.project")
local shell = require("support.shell")
local text = require("peak.text")

local SOURCE = [[
#include <stdio.h>
#define AT(i) table[i]
#define TWICE(x) ((x) + (x))
struct pair { int table, n; };
static int bump(int *counter) { return ++*counter; }
static double rows(int n, double a[n][n], const double *restrict weights)
{
    double sum = 0;
    for (int i = 0; i < 3; i++) for (int j = 0; j < 3; j++) sum += (a[i][j] = i + j) * *weights++;
    return sum + *weights;
}
int main(void)
{
    static int runs;
    register int i, j;
    int n = 3, seen = 0, *alias = &seen, calls = 0, table[5] = {0};
    const int limit = 4;
    struct pair pair = {1, 2};
    double grid[n][n], weights[10] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    typedef long local;
    for (i = 0; i < (limit); i++) {
        int inner[2] = {i, 1};
#pragma GCC unroll 2
        for (j = 0; j < n; j++)
            table[j] += TWICE(pair.table) + inner[j % 2] + (*alias)++ + bump(&calls) + sizeof table;
        if (seen > 99) continue; else do grid[0][0] = runs++ + __LINE__; while (runs % 3);
        pair.n += seen;
    }
    while (j--) { if (j == 1) goto next; n++; next:; }
    for (int k = 0; k < 2; k++) AT(k)++;
    for (int k = 0; k < 2; k++) n += (local)k;
    for (int k = 0; k < 2; k++) if (n < 0) return 1;
    for (int k = 0; k < 2; k++) if (n > 0) goto done;
done:
    printf("%d %d %d %d %d %d %d %d %g ", i, j, n, seen, calls, runs, table[1], pair.n, grid[0][0]);
    printf("%g %d\n", rows(3, grid, weights), __LINE__);
}
]]

describe("peak-outline", function()
  after_each(project.remove_all)

  it("keeps the meaning of the loops that it moves, and leaves those that it cannot", function()
    local made = project.new({ ["f.c"] = SOURCE, ["crlf.c"] = SOURCE:gsub("\n", "\r\n") })
    local expected = made:must("cc f.c -o f && ./f").stdout
    for _, case in ipairs({
      { "main rows", "f.c", "main_loop_21 main_loop_24 main_loop_26 main_loop_29 rows_loop_9 rows_loop_9_2" },
      { "main_loop_24 rows_loop_9_2", "crlf.c", "main_loop_24 rows_loop_9_2" },
    }) do
      local found =
        shell.tool("peak-outline " .. text.join({ case[1], made.dir .. "/copy.c", made.dir .. "/" .. case[2] }))
      assert.equal(case[3], table.concat(text.keys(found.json.loops), " "))
      assert.equal(expected, made:must("cc -O1 copy.c -o copy && ./copy").stdout)
    end
  end)
end)
