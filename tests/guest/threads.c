/* Calls the library from many threads at once. These tests find the most under ThreadSanitizer. */
#include "tests/guest/workload.h"
#include "tests/unit/support.h"

#include <pthread.h>
#include <stdlib.h>

enum { THREADS = 6 };

typedef struct worker {
    const char *device;
    xg_context *context; /* NULL if the thread opens its own */
    int64_t rows;
    uint64_t digest;
    int number;
    bool own_message;
} worker;

static pthread_barrier_t start;

static void *work(void *argument)
{
    worker *self = argument;
    pthread_barrier_wait(&start);
    xg_context *context = self->context;
    xg_context_options options = {sizeof options, self->device, .threads = 1 + self->number % 3};
    if (!context && xg_context_create(&options, &context) != XG_OK)
        return NULL;
    xg_tensor x = {.dtype = 100 + self->number};
    xg_copy(context, &x, &x);
    self->digest = workload_digest(context, self->rows);
    char words[32];
    snprintf(words, sizeof words, "dtype %d", x.dtype);
    self->own_message = strstr(xg_last_error(), words);
    if (!self->context)
        xg_context_destroy(context);
    return NULL;
}

static void assert_threads_agree(worker model)
{
    worker workers[THREADS];
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = model;
        workers[i].number = i;
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    xg_context *context = open_or_skip(model.device);
    uint64_t expected = workload_digest(context, model.rows);
    for (int i = 0; i < THREADS; i++)
        ck_assert(expected != 0 && workers[i].digest == expected && workers[i].own_message);
    xg_context_destroy(context);
}

static const char *const devices[] = {"cpu", "example", "opencl", "cuda"};

static worker model_for(int index)
{
    setenv("CROSSGRAD_PLUGINS", EXAMPLE_PLUGIN, 1);
    return (worker){.device = devices[index], .rows = index == 0 ? MANY_ROWS / 2 : FEW_ROWS};
}

START_TEST(threads_race_through_first_use)
{
    assert_threads_agree(model_for(_i));
}
END_TEST

START_TEST(threads_share_a_context)
{
    worker model = model_for(_i);
    model.context = open_or_skip(model.device);
    assert_threads_agree(model);
    xg_context_destroy(model.context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, threads_race_through_first_use, 0, COUNT_OF(devices));
    tcase_add_loop_test(tests, threads_share_a_context, 0, COUNT_OF(devices));
}
