#include "digest.h"

#include <stdio.h>

uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t size)
{
    const unsigned char *byte = bytes;
    for (size_t i = 0; i < size; i++)
        digest = (digest ^ byte[i]) * UINT64_C(0x100000001b3);
    return digest;
}

bool digest_file(const char *path, digest_function *add, uint64_t *digest)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    char block[1 << 16];
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        *digest = add(block, size, *digest);
    bool whole = !ferror(file);
    fclose(file);
    return whole;
}
