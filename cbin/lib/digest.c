#include "digest.h"

#include <stdio.h>
#include <string.h>

uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t size)
{
    const unsigned char *byte = bytes;
    for (size_t i = 0; i < size; i++)
        digest = (digest ^ byte[i]) * UINT64_C(0x100000001b3);
    return digest;
}

uint64_t digest_text(uint64_t digest, const char *text)
{
    return digest_bytes(digest, text, strlen(text) + 1);
}

bool digest_file(uint64_t *digest, const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    char block[1 << 16];
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        *digest = digest_bytes(*digest, block, size);
    bool whole = !ferror(file);
    fclose(file);
    return whole;
}
