#include "text.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { BYTE_ORDER_MARK = 0xFEFF, NO_BREAK_SPACE = 0xA0 };

/* `alphabet` holds the character of each class so far. */
static void append(text *result, wint_t alphabet[MAX_CLASSES], wint_t character)
{
    int token = 0;
    while (token < result->classes && token < MAX_CLASSES - 1 && alphabet[token] != character)
        token++;
    if (token == result->classes)
        alphabet[result->classes++] = character;
    if (result->length < MAX_TOKENS)
        result->tokens[result->length++] = (uint8_t)token;
}

/* Returns NULL, or the cause of a failure. */
static const char *read_tokens(FILE *file, text *result)
{
    wint_t alphabet[MAX_CLASSES] = {0}, character = WEOF;
    bool after_space = false;
    errno = 0;
    while (result->length < MAX_TOKENS && (character = fgetwc(file)) != WEOF && character != 0) {
        if (iswspace(character) || character == NO_BREAK_SPACE) {
            after_space = result->length > 0;
        } else if (character != BYTE_ORDER_MARK) {
            if (after_space)
                append(result, alphabet, L' ');
            append(result, alphabet, character);
            after_space = false;
        }
    }
    if (character == 0)
        return "this is not UTF-8 text: it holds a zero byte, as UTF-16 and binary files do";
    if (errno == EILSEQ)
        return "this is not UTF-8 text; save it in that encoding";
    if (ferror(file))
        return strerror(errno);
    return result->length ? NULL : "the file holds no text";
}

bool read_text(const char *path, int min_length, text *result)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8")) {
        fputs("this system lacks the locale C.UTF-8\n", stderr);
        return false;
    }
    result->length = result->classes = 0;
    FILE *file = fopen(path, "r");
    const char *failure = file ? read_tokens(file, result) : strerror(errno);
    if (file)
        fclose(file);
    if (failure)
        fprintf(stderr, "%s: %s\n", path, failure);
    else if (result->length < min_length)
        fprintf(stderr, "%s: the text is too short: it has %d characters, and needs %d\n", path,
                result->length, min_length);
    return !failure && result->length >= min_length;
}

double text_entropy(const text *sample)
{
    double counts[MAX_CLASSES] = {0}, entropy = 0;
    for (int i = 0; i < sample->length; i++)
        counts[sample->tokens[i]]++;
    for (int token = 0; token < sample->classes; token++)
        if (counts[token] > 0)
            entropy += counts[token] / sample->length * log(sample->length / counts[token]);
    return entropy;
}
