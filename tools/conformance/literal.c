#include "tools/conformance/literal.h"

#include <stdlib.h>

static bool take_word(const char **text, const char *word)
{
    size_t length = strlen(word);
    *text += strspn(*text, " ");
    if (strncmp(*text, word, length) != 0)
        return false;
    *text += length;
    return true;
}

static int take_list(const char **text, const char *closing, int64_t *numbers)
{
    int count = 0;
    while (count < XG_MAX_RANK && !take_word(text, closing)) {
        char *end;
        numbers[count++] = strtoll(*text, &end, 10);
        *text = end + (*end == ',');
    }
    return count;
}

struct operand literal_operand(struct trial *trial, const char *text, xg_dtype dtype, wide **numbers)
{
    const char *whole = text;
    for (xg_dtype named = 1; named <= LAST_DTYPE; named++)
        if (take_word(&text, xg_dtype_name(named)))
            dtype = named;
    bool on_host = take_word(&text, "host");
    struct shape shape = {0};
    if (take_word(&text, "["))
        shape.rank = take_list(&text, "]", shape.extents);
    struct operand operand = plain_operand(junk_array(trial, dtype, &shape));
    operand.layout.on_host = on_host;
    if (take_word(&text, "{"))
        take_list(&text, "}", operand.layout.strides);

    wide written[32];
    int count = 0;
    for (char *end; *text; text = end) {
        written[count++] = strtold(text, &end);
        if (end == text || count == COUNT_OF(written))
            trial_fail(trial, "the suite can't read its own operand \"%s\"", whole);
    }
    const struct array *array = &operand.array;
    if (numbers)
        *numbers = trial_allocate(trial, array->parts, sizeof(wide));
    for (int64_t i = 0; i < array->parts && count > 0; i++) {
        array_set(array, i, written[i % count]);
        if (dtype == XG_BOOL)
            array->bytes[i] = (unsigned char)written[i % count];
        if (numbers)
            (*numbers)[i] = written[i % count];
    }
    return operand;
}

xg_dtype literal_dtype(const char *operand_name, xg_dtype dtype)
{
    return strcmp(operand_name, "mask") == 0    ? XG_BOOL
           : strcmp(operand_name, "count") == 0 ? XG_INT64
                                                : dtype;
}

struct problem literal_problem(struct trial *trial, xg_op op, xg_dtype dtype, const char *const *texts,
                               struct attributes attributes)
{
    struct problem problem = {.entry = op_entry(op), .dtype = dtype, .attributes = attributes};
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (texts[i])
            problem.operands[i] =
                literal_operand(trial, texts[i], literal_dtype(problem.entry->names[i], dtype), NULL);
    return problem;
}
