/* Counts words in a hash table. What count_page() does depends on the text and on the table that it
 * changes, so two versions can be compared only by running both from the same state. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 1 << 13, LONGEST = 11, PAGE = 4096, BOOK = 1 << 18, VOCABULARY = 5000 };

static struct entry {
    char word[LONGEST + 1];
    uint32_t count;
} table[SLOTS];
static char book[BOOK];
static uint32_t distinct, numbers, sentences;

static void count_word(const char *word, size_t length, uint32_t hash)
{
    for (uint32_t slot = hash % SLOTS;; slot = (slot + 1) % SLOTS) {
        struct entry *entry = &table[slot];
        if (entry->count == 0) {
            memcpy(entry->word, word, length);
            distinct++;
        }
        size_t same = 0;
        while (same < length && entry->word[same] == word[same])
            same++;
        if (same == length && entry->word[length] == '\0') {
            entry->count++;
            return;
        }
    }
}

/* Counts the words that start in the page; the last may run over its end. */
static void count_page(const char *page)
{
    const char *at = page;
    while (*at > ' ')
        at++;
    for (; at < page + PAGE; at++) {
        char word[LONGEST];
        size_t length = 0;
        uint32_t hash = 2166136261;
        for (; *at > ' '; at++) {
            if (*at == '.') {
                sentences++;
            } else if (*at <= '9') {
                numbers++;
            } else if (length < LONGEST) {
                word[length] = (char)(*at < 'a' ? *at + ('a' - 'A') : *at);
                hash = (hash ^ (uint8_t)word[length++]) * 16777619;
            }
        }
        if (length > 0)
            count_word(word, length, hash);
    }
}

static uint32_t next_random(uint32_t *state)
{
    *state = *state * 1664525 + 1013904223;
    return *state >> 8;
}

static void write_book(void)
{
    uint32_t state = 1;
    for (char *at = book; at < book + BOOK - 32; *at++ = ' ') {
        uint32_t spelling = next_random(&state) % (1 + next_random(&state) % VOCABULARY);
        uint32_t kind = next_random(&state) % 16, length = 2 + spelling % 12;
        for (uint32_t i = 0; i < length; i++) {
            uint32_t letter = next_random(&spelling);
            *at++ = (char)(kind == 0 ? '0' + letter % 10 : (kind == 1 ? 'A' : 'a') + letter % 26);
        }
        if (kind == 2)
            *at++ = '.';
    }
}

int main(int argc, char **argv)
{
    long pages = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    uint32_t state = 2;
    write_book();
    for (long i = 0; i < pages; i++)
        count_page(book + next_random(&state) % (BOOK - 2 * PAGE));
    uint32_t checksum = 0;
    for (int slot = 0; slot < SLOTS; slot++)
        checksum = checksum * 31 + table[slot].count;
    printf("%u words, %u digits, %u sentences, %u\n", distinct, numbers, sentences, checksum);
    return 0;
}
