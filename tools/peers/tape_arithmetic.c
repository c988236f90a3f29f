/* tape_arithmetic BYTES: times the tape's arithmetic on float32 values of that size, on the cpu. Each line
 * of output has a function's name, and its speed as a share of a copy that moves as many bytes. */
#include "tools/command/bench/host_copy.h"
#include "tools/conformance/suite.h"

#include <crossgrad/tape.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 20 };
typedef enum { ADD, EXP, LOG, ROOT, FUNCTIONS } function;
static const char *const names[FUNCTIONS] = {"add", "exp", "log", "pow(v, 0.5)"};

static void check(bool succeeded)
{
    if (!succeeded) {
        fprintf(stderr, "%s\n", xg_last_error());
        exit(EXIT_FAILURE);
    }
}

static xg_value *filled(xg_context *context, xg_tape *tape, int64_t count)
{
    xg_value *value = xg_tape_alloc(tape, XG_FLOAT32, 1, &count);
    xg_tensor source = xg_host_tensor(&(float){1.5F}, XG_FLOAT32, 0, NULL);
    xg_tensor target = xg_tape_tensor(tape, value);
    check(xg_copy(context, &source, &target) == XG_OK);
    return value;
}

static double seconds_of(xg_tape *tape, function f, xg_value *a, xg_value *b)
{
    xg_value *half = xg_tape_scalar(tape, XG_FLOAT32, 0.5);
    double start = suite_clock();
    xg_value *result = f == ADD   ? xg_tape_add(tape, a, b)
                       : f == EXP ? xg_tape_exp(tape, a)
                       : f == LOG ? xg_tape_log(tape, a)
                                  : xg_tape_pow(tape, a, half);
    double seconds = suite_clock() - start;
    xg_tape_release(tape, result);
    check(xg_tape_status(tape) == XG_OK);
    return seconds;
}

int main(int count, char **arguments)
{
    int64_t bytes = count > 1 ? strtoll(arguments[1], NULL, 10) : 1 << 20;
    xg_context *context;
    xg_tape *tape = NULL;
    xg_context_options options = {sizeof options, .device = "cpu"};
    check(xg_context_create(&options, &context) == XG_OK && xg_tape_create(context, &tape) == XG_OK);
    xg_value *a = filled(context, tape, bytes / 4), *b = filled(context, tape, bytes / 4);
    struct host_copy copy = {xg_tape_tensor(tape, b).data, xg_tape_tensor(tape, a).data, (size_t)bytes,
                             xg_context_threads(context), false};
    for (function f = 0; f < FUNCTIONS; f++) {
        double best = INFINITY, best_copy = INFINITY;
        for (int round = 0; round < ROUNDS; round++) {
            copy.non_temporal = round % 2;
            double copied = time_host_copy(&copy, 1);
            check(copied >= 0);
            best_copy = fmin(best_copy, copied);
            best = fmin(best, seconds_of(tape, f, a, b));
        }
        /* A sum moves three values, and the copy two. */
        printf("%s\t%g\n", names[f], best_copy * (f == ADD ? 1.5 : 1) / best);
    }
    xg_tape_destroy(tape);
    xg_context_destroy(context);
    return EXIT_SUCCESS;
}
