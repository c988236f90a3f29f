#include "tools/conformance/literal.h"

#include <stdlib.h>

/* Skips spaces, and then `word` if it comes next. Returns whether it did. */
static bool accept_word(const char **text, const char *word)
{
    size_t length = strlen(word);
    *text += strspn(*text, " ");
    if (strncmp(*text, word, length) != 0)
        return false;
    *text += length;
    return true;
}

/* Parses integers into `numbers` up to the `closing` bracket, and returns their count. */
static int parse_list(const char **text, const char *closing, int64_t *numbers)
{
    int count = 0;
    while (count < XG_MAX_RANK && !accept_word(text, closing)) {
        char *end;
        numbers[count++] = strtoll(*text, &end, 10);
        *text = end + (*end == ',');
    }
    return count;
}

struct operand literal_operand(struct trial *trial, const char *text, xg_dtype dtype, extended **numbers)
{
    const char *whole = text;
    for (xg_dtype named = 1; named < XG_DTYPE_END; named++)
        if (accept_word(&text, xg_dtype_name(named)))
            dtype = named;
    bool on_host = accept_word(&text, "host");
    struct shape shape = {0};
    if (accept_word(&text, "["))
        shape.rank = parse_list(&text, "]", shape.extents);
    struct operand operand = plain_operand(junk_array(trial, dtype, &shape));
    operand.layout.on_host = on_host;
    if (accept_word(&text, "{"))
        parse_list(&text, "}", operand.layout.strides);

    extended written[32];
    int count = 0;
    for (char *end; *text; text = end) {
        written[count++] = strtold(text, &end);
        if (end == text || count == COUNT_OF(written))
            trial_fail(trial, "the suite can't read its own operand \"%s\"", whole);
    }
    const struct array *array = &operand.array;
    if (numbers)
        *numbers = count ? trial_allocate(trial, array->parts, sizeof(extended)) : NULL;
    for (int64_t i = 0; i < array->parts && count > 0; i++) {
        array_set(array, i, written[i % count]);
        if (dtype == XG_BOOL)
            array->bytes[i] = (unsigned char)written[i % count];
        if (numbers)
            (*numbers)[i] = written[i % count];
    }
    return operand;
}

struct test_case literal_case(struct trial *trial, xg_op op, xg_dtype dtype, const char *const *texts,
                              xg_attributes attributes)
{
    struct test_case test = {.signature = xg_signature_of(op), .dtype = dtype, .attributes = attributes};
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        if (texts[i])
            test.operands[i] = literal_operand(trial, texts[i], operand_dtype(&test, i), NULL);
    return test;
}
