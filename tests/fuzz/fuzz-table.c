/* The statistics tools' row reader: a refusal, or a table that keeps the promises of table.h. */
#include "harness.h"
#include "tool.h"

#include <math.h>

/* The reader reserves two large blocks, and a refusal would leak them: lend the same two always. */
static void *lend(size_t count, size_t size)
{
    static void *blocks[2];
    static unsigned turn;
    void **block = &blocks[turn++ % 2];
    if (!*block)
        *block = allocate(count, size);
    return *block;
}

#define allocate lend
#include "table.c" /* NOLINT(bugprone-suspicious-include) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static jmp_buf refused;
    REQUIRE(freopen(as_file(0, data, size), "rb", stdin));
    on_refusal = &refused;
    if (setjmp(refused))
        return 0;
    struct table table = table_read(1, 8, "up to eight numbers");
    REQUIRE(table.rows >= 1 && table.columns >= 1 && table.columns <= 8);
    REQUIRE(2 * table.rows * table.columns <= size + 1);
    for (size_t row = 0; row < table.rows; row++) {
        REQUIRE(row == 0 || table.lines[row - 1] < table.lines[row]);
        for (size_t column = 0; column < table.columns; column++) {
            double value = fabs(table_at(&table, row, column));
            REQUIRE(value == 0 || (value >= 1e-50 && value <= 1e50));
        }
    }
    return 0;
}
