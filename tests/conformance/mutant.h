/* A backend that wraps the example plugin, and spoils one thing that backend.h promises. */
#ifndef TESTS_CONFORMANCE_MUTANT_H
#define TESTS_CONFORMANCE_MUTANT_H

#include "examples/plugin/device.h"
#include "tools/conformance/oracle.h"

/* A mutant lets the example's kernel run. If the call has its op, function and dtype, it then calls
 * `spoil`. */
struct mutant {
    char name[128];
    xg_op op;
    xg_function function;
    xg_dtype dtype;

    /* These are for `spoil`. */
    int input, output;
    xg_dtype input_dtype;
    bool (*triggers)(xg_dtype dtype, extended value);
    extended (*compute)(extended a, extended b);

    void (*spoil)(const struct mutant *mutant, const xg_call *call);
};

/* Returns every mutant, and their number in *count. */
const struct mutant *list_mutants(int *count);

/* The backend is called "mutant". Its device 0 has every dtype, and device d all but dtype d. */
const xg_backend *mutant_backend(void);

/* The mutant that the backend acts as, or NULL for a sound device. */
extern const struct mutant *active_mutant;

/* These make sets of functions. */
#define FUNCTION(name) BIT(XG_FUNCTION_##name)
#define FUNCTIONS(first, last) (2 * FUNCTION(last) - FUNCTION(first))
#define NO_FUNCTION BIT(0)
#define UNARY FUNCTIONS(EXP, SIGN)

/* A mistake gives a mutant for each of its functions and dtypes. The table ends with an entry that has no
 * name. */
struct mistake {
    const char *name;
    xg_op op;
    uint64_t functions, dtypes;
    void (*spoil)(const struct mutant *mutant, const xg_call *call);
    extended (*compute)(extended a, extended b);
};

extern const struct mistake mistakes[];

/* A place is one position in a call's nest. */
struct place {
    const xg_call *call;
    int64_t slice, step;
};

static inline bool is_inside(struct place place)
{
    return place.slice < count_positions(place.call, ~place.call->along);
}

static inline void advance(struct place *place)
{
    if (++place->step == count_positions(place->call, place->call->along))
        *place = (struct place){place->call, place->slice + 1, 0};
}

/* Returns the element of an operand, or NULL if it is absent or the index is outside the table. */
static inline void *at(struct place place, int operand)
{
    const xg_call *call = place.call;
    if (!call->operands[operand].data)
        return NULL;
    if (!(call->op == XG_OP_GATHER && operand == 0) && !(call->op == XG_OP_SCATTER && operand == 2))
        return slice_element(call, operand, place.slice, place.step);
    int64_t index = *(int64_t *)at(place, 1);
    const xg_operand *table = &call->operands[operand];
    return index >= 0 && index < call->length ? first_element(table) + index * table->width : NULL;
}

static inline extended get(struct place place, int operand)
{
    const void *element = at(place, operand);
    return element ? number_load(place.call->operands[operand].dtype, element, 0) : 0;
}

static inline void set(struct place place, int operand, extended value)
{
    number_store(place.call->operands[operand].dtype, at(place, operand), 0, value);
}

#endif
