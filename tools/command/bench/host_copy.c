#include "tools/command/bench/host_copy.h"
#include "tools/conformance/suite.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { LINE = 64 };

/* stream_lines copies as many whole lines as there are, and says how many bytes that was. */
#if defined(__x86_64__)
#include <immintrin.h>

__attribute__((target("avx"))) static size_t stream_avx(char *target, const char *source, size_t size)
{
    for (size_t i = 0; i + LINE <= size; i += LINE) {
        _mm256_stream_si256((__m256i *)(target + i), _mm256_loadu_si256((const __m256i *)(source + i)));
        _mm256_stream_si256((__m256i *)(target + i) + 1,
                            _mm256_loadu_si256((const __m256i *)(source + i) + 1));
    }
    _mm_sfence();
    return size / LINE * LINE;
}

static size_t stream_lines(char *target, const char *source, size_t size)
{
    return __builtin_cpu_supports("avx") ? stream_avx(target, source, size) : 0;
}
#elif defined(__aarch64__)
static size_t stream_lines(char *target, const char *source, size_t size)
{
    for (size_t i = 0; i + LINE <= size; i += LINE)
        __asm__ volatile("ldp q0, q1, [%1]; ldp q2, q3, [%1, 32]; stnp q0, q1, [%0]; stnp q2, q3, [%0, 32]"
                         :
                         : "r"(target + i), "r"(source + i)
                         : "v0", "v1", "v2", "v3", "memory");
    return size / LINE * LINE;
}
#else
static size_t stream_lines(char *target, const char *source, size_t size)
{
    (void)target, (void)source, (void)size;
    return 0;
}
#endif

/* The clock runs only from when all threads are ready until all are done. */
struct job {
    const struct host_copy *copy;
    int64_t repeats;
    atomic_int ready, done;
    atomic_bool started;
};

static void copy_share(const struct job *job, int index)
{
    const struct host_copy *copy = job->copy;
    size_t share = copy->size / copy->threads / LINE * LINE, start = share * index;
    size_t size = index == copy->threads - 1 ? copy->size - start : share;
    for (int64_t i = 0; i < job->repeats; i++) {
        size_t streamed =
            copy->streaming ? stream_lines(copy->target + start, copy->source + start, size) : 0;
        memcpy(copy->target + start + streamed, copy->source + start + streamed, size - streamed);
        atomic_signal_fence(memory_order_seq_cst); /* keeps the compiler from merging the copies */
    }
}

static void *work(void *argument)
{
    struct job *job = argument;
    int index = ++job->ready;
    while (!job->started)
        sched_yield();
    copy_share(job, index);
    job->done++;
    return NULL;
}

double time_host_copy(const struct host_copy *copy, int64_t repeats)
{
    struct job job = {.copy = copy, .repeats = repeats};
    pthread_t *threads = calloc(copy->threads, sizeof *threads);
    int helpers = 0;
    while (threads && helpers < copy->threads - 1 &&
           pthread_create(&threads[helpers], NULL, work, &job) == 0)
        helpers++;
    while (job.ready < helpers)
        sched_yield();

    double start = suite_clock();
    job.started = true;
    copy_share(&job, 0);
    while (job.done < helpers)
        sched_yield();
    double seconds = suite_clock() - start;

    for (int i = 0; i < helpers; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    return helpers == copy->threads - 1 ? seconds : -1;
}
