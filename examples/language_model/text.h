/* Reads a text file as a sequence of tokens, one for each Unicode code point. */
#ifndef TEXT_H
#define TEXT_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_TOKENS = 1 << 20, MAX_CLASSES = 256 };

/* Characters are numbered in order of their first appearance. If there are too many, the rest share the
 * last number. */
typedef struct text {
    uint8_t tokens[MAX_TOKENS];
    int length, classes;
} text;

/* Reads a UTF-8 file, without its byte order mark and with one space for each run of white space between
 * words. If that fails or gives fewer than `min_length` tokens, it says why on stderr and returns false. */
bool read_text(const char *path, int min_length, text *result);

/* Returns the least mean loss of a guess that ignores the context: the entropy of the tokens, in nats. */
double text_entropy(const text *sample);

#endif
