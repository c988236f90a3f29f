/* A test case is one call of one op: the values of its operands, their layouts in memory, and its
 * attributes. */
#ifndef CONFORMANCE_TEST_CASE_H
#define CONFORMANCE_TEST_CASE_H

#include "include/internal/signatures.h"
#include "tools/conformance/expected.h"

struct layout {
    int64_t strides[XG_MAX_RANK];
    int misalignment; /* bytes from the start of a cache line to the lowest element */
    bool on_host;

    /* If the operand is an input in host memory, its view has no size or offset and its buffer ends with
     * its last element. A sanitizer then sees any read past the end. */
    bool unguarded;
};

struct operand {
    struct array array; /* what it holds before the call; the dtype is 0 if the operand is NULL */
    struct layout layout;
    bool accumulate;
    const struct operand *in_place_of; /* the input whose view this output shares, or NULL */
};

/* Here and in every array of results, operands are in the order of the op's parameters. */
struct test_case {
    const xg_signature *signature;
    xg_dtype dtype;
    struct operand operands[XG_MAX_OPERANDS];
    xg_attributes attributes;
    uint64_t wide; /* the set of operands that are float32 although `dtype` has 16 bits */
};

static inline const char *operand_name(const struct test_case *test, int index)
{
    return test->signature->parameters[index].name;
}

/* Returns the dtype that an operand has unless a case chooses another. */
static inline xg_dtype operand_dtype(const struct test_case *test, int index)
{
    const xg_parameter *parameter = &test->signature->parameters[index];
    return parameter->dtype                ? parameter->dtype
           : parameter->traits & XG_LABELS ? XG_INT64
           : test->wide & BIT(index)       ? XG_FLOAT32
                                           : test->dtype;
}

static inline bool is_output(const xg_signature *signature, int index)
{
    return signature->parameters[index].traits & XG_OUTPUT;
}

/* Returns the index of the operand called `name`, or -1 if the op has none. */
int operand_named(const xg_signature *signature, const char *name);

/* Returns an operand that is row-major, aligned and on the device. */
struct operand plain_operand(struct array array);

/* Returns whether the view of `input` could serve as an output of `dtype` and `shape`. */
bool can_overwrite(const struct operand *input, xg_dtype dtype, const struct shape *shape);

/* Returns an array filled with a byte pattern that shows if an op reads it or fails to overwrite it. */
struct array junk_array(struct trial *trial, xg_dtype dtype, const struct shape *shape);

/* Cuts `whole` along its first axis into a list of `count` views of unequal lengths, some perhaps empty. A
 * case holds a list as one operand, and its attribute `count` says how to cut it. */
const xg_tensor *cut_into_list(struct trial *trial, const xg_tensor *whole, size_t count);

/* An operand's elements, placed in a buffer of junk so that a stray read or write shows:
 *
 *     | guard | misalignment | elements, with junk in the gaps that the strides leave | guard |
 *     0                        ^ origin (further right if a stride is negative)            size
 */
struct placed {
    const struct operand *operand;
    xg_context *context;
    xg_tensor tensor, buffer; /* views of the elements and of all the bytes */
    unsigned char *before;    /* a copy of the buffer as it was filled */
    unsigned char *host;      /* the buffer itself, or NULL if it is on an accelerator */
    int64_t size, origin;     /* in bytes */
    const int64_t *indices;   /* each element's offset from the origin, in elements */
};

struct placed operand_place(struct trial *trial, xg_context *context, const struct operand *operand,
                            bool output);

/* Reads the elements back. It fails the trial if any byte around or between them has changed. */
struct array placed_result(struct trial *trial, const struct placed *placed, const char *name);

/* Fails the trial if any byte of the buffer has changed. */
void placed_check_untouched(struct trial *trial, const struct placed *placed, const char *name);

/* These append a description to the trial's notes. */
void describe_operand(struct trial *trial, const char *name, const struct operand *operand);
void describe_axis(struct trial *trial, int axis);
void case_describe(struct trial *trial, const struct test_case *test);

/* Skips the case unless the device has the dtype of each operand that would reach it. */
void case_need_dtypes(struct trial *trial, const struct test_case *test);

/* Makes the call on `context`, checks that it wrote only its outputs, and returns those in `results`. The
 * other entries of `results` get dtype 0. */
void case_run(struct trial *trial, xg_context *context, const struct test_case *test,
              struct array *results);

/* Asks the op's oracle what each output should hold, allowing for those that accumulate. */
void case_expect(struct trial *trial, const struct test_case *test, struct expected *expected);

/* Does the three steps above on the trial's context, and checks `results` against `expected`. */
void case_check(struct trial *trial, const struct test_case *test, struct array *results,
                struct expected *expected);

#endif
