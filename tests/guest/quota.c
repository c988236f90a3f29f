/* The default number of threads under a container's quota. The linker routes the library's view of the
 * system through the __wrap_ functions here. */
#include "tests/unit/support.h"

#include <sched.h>

enum { PROCESSORS = 64 };

static const struct system {
    int threads;
    struct {
        const char *path, *text;
    } files[4];
} systems[] = {
    {PROCESSORS, {{0}}},
    {PROCESSORS, {{"/proc/self/cgroup", "0::/\n"}, {"/sys/fs/cgroup/cpu.max", "max 100000\n"}}},
    {3, {{"/proc/self/cgroup", "0::/\n"}, {"/sys/fs/cgroup/cpu.max", "250000 100000\n"}}},
    {1,
     {{"/proc/self/cgroup", "0::/pod/app\n"},
      {"/sys/fs/cgroup/pod/app/cpu.max", "800000 100000\n"},
      {"/sys/fs/cgroup/pod/cpu.max", "10000 100000\n"}}},
    {4,
     {{"/proc/self/cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/docker/abc\nnonsense\n"},
      {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
      {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n"}}},
    {PROCESSORS,
     {{"/proc/self/cgroup", "4:cpu:/\n"},
      {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
      {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}},
};

static const struct system *current;

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are the linker's */
FILE *__real_fopen64(const char *path, const char *mode),
    *__wrap_fopen64(const char *path, const char *mode);
int __wrap_sched_getaffinity(pid_t process, size_t size, cpu_set_t *set);

FILE *__wrap_fopen64(const char *path, const char *mode)
{
    if (!current)
        return __real_fopen64(path, mode);
    for (int i = 0; current->files[i].path; i++)
        if (strcmp(current->files[i].path, path) == 0)
            return fmemopen((void *)current->files[i].text, strlen(current->files[i].text), "r");
    return NULL;
}

int __wrap_sched_getaffinity(pid_t process, size_t size, cpu_set_t *set)
{
    (void)process;
    memset(set, 0, size);
    memset(set, 0xFF, PROCESSORS / 8);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

START_TEST(threads_keep_within_the_quota)
{
    current = &systems[_i];
    xg_context *context = open_device("cpu");
    ck_assert_int_eq(xg_context_threads(context), current->threads);
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, threads_keep_within_the_quota, 0, COUNT_OF(systems));
}
