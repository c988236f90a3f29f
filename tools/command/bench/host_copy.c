#include "tools/command/bench/host_copy.h"
#include "tools/conformance/suite.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { LINE = 64 };

/* copy_lines copies the whole cache lines among `size` bytes with non-temporal stores, and returns the
 * number of bytes that it copied. That is 0 if the processor has no such stores. */
#if defined(__x86_64__)
#include <immintrin.h>

__attribute__((target("avx"))) static size_t copy_lines_avx(char *target, const char *source, size_t size)
{
    for (size_t i = 0; i + LINE <= size; i += LINE) {
        _mm256_stream_si256((__m256i *)(target + i), _mm256_loadu_si256((const __m256i *)(source + i)));
        _mm256_stream_si256((__m256i *)(target + i) + 1,
                            _mm256_loadu_si256((const __m256i *)(source + i) + 1));
    }
    _mm_sfence();
    return size / LINE * LINE;
}

static size_t copy_lines(char *target, const char *source, size_t size)
{
    return __builtin_cpu_supports("avx") ? copy_lines_avx(target, source, size) : 0;
}
#elif defined(__aarch64__)
static size_t copy_lines(char *target, const char *source, size_t size)
{
    for (size_t i = 0; i + LINE <= size; i += LINE)
        __asm__ volatile("ldp q0, q1, [%1]; ldp q2, q3, [%1, 32]; stnp q0, q1, [%0]; stnp q2, q3, [%0, 32]"
                         :
                         : "r"(target + i), "r"(source + i)
                         : "v0", "v1", "v2", "v3", "memory");
    return size / LINE * LINE;
}
#else
static size_t copy_lines(char *target, const char *source, size_t size)
{
    (void)target, (void)source, (void)size;
    return 0;
}
#endif

/* The clock starts when all the threads are ready and stops when all are done, so it leaves out the time to
 * create and join them. */
struct job {
    const struct host_copy *copy;
    int64_t repeats;
    int threads;
    atomic_int ready, done;
    atomic_bool started;
};

static void copy_range(const struct job *job, int index)
{
    const struct host_copy *copy = job->copy;
    size_t range = copy->size / job->threads / LINE * LINE, start = range * index;
    size_t size = index == job->threads - 1 ? copy->size - start : range;
    for (int64_t i = 0; i < job->repeats; i++) {
        size_t copied =
            copy->non_temporal ? copy_lines(copy->target + start, copy->source + start, size) : 0;
        memcpy(copy->target + start + copied, copy->source + start + copied, size - copied);
        atomic_signal_fence(memory_order_seq_cst); /* This keeps the compiler from merging the copies. */
    }
}

static void *work(void *argument)
{
    struct job *job = argument;
    int index = ++job->ready;
    while (!job->started)
        sched_yield();
    copy_range(job, index);
    job->done++;
    return NULL;
}

/* The threads wait by spinning, so any beyond the number of processors would only starve the others. */
static int limit_threads(int threads)
{
    cpu_set_t allowed;
    int processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                         ? CPU_COUNT(&allowed)
                         : (int)sysconf(_SC_NPROCESSORS_ONLN);
    return processors > 0 && processors < threads ? processors : threads;
}

double time_host_copy(const struct host_copy *copy, int64_t repeats)
{
    struct job job = {.copy = copy, .repeats = repeats, .threads = limit_threads(copy->threads)};
    pthread_t *threads = calloc(job.threads, sizeof *threads);
    int workers = 0;
    while (threads && workers < job.threads - 1 && pthread_create(&threads[workers], NULL, work, &job) == 0)
        workers++;
    while (job.ready < workers)
        sched_yield();

    double start = suite_clock();
    job.started = true;
    copy_range(&job, 0);
    while (job.done < workers)
        sched_yield();
    double seconds = suite_clock() - start;

    for (int i = 0; i < workers; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    return workers == job.threads - 1 ? seconds : -1;
}
