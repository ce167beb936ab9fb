#include "digest.h"

#include <stdio.h>
#include <string.h>

bool digest_file(const char *path, uint64_t *digest)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    char block[1 << 16];
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        *digest = XXH3_64bits_withSeed(block, size, *digest);
    bool whole = !ferror(file);
    fclose(file);
    return whole;
}

uint64_t digest_text(uint64_t digest, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text) + 1, digest);
}
