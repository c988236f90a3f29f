/* Counts the processors that the affinity mask and the control groups leave to this process. */
#include "include/internal/platform.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PROCESSORS = 8192, PATH_SIZE = 1024 };

static long min(long a, long b)
{
    return a < b ? a : b;
}

static long affinity_count(void)
{
    cpu_set_t sets[MAX_PROCESSORS / CPU_SETSIZE];
    return sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 1;
}

/* Returns the number in word `field`, counted from 0, of a one-line file. Returns 0 if the file is
 * missing or the word is no number, such as "max". */
static long read_field(const char *folder, const char *name, int field)
{
    char path[PATH_SIZE + 32], line[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    const char *text = fgets(line, sizeof line, file);
    fclose(file);
    for (; text && field > 0; field--)
        text = strchr(text + 1, ' ');
    return text ? strtol(text, NULL, 10) : 0;
}

/* Returns the tightest quota from `group` up to its hierarchy's root, rounded up to whole processors. */
static long group_quota(const char *group, bool unified)
{
    const char *root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    char folder[PATH_SIZE];
    snprintf(folder, sizeof folder, "%s%s", root, group);
    long tightest = LONG_MAX;
    for (;;) {
        long quota = read_field(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
        long period = read_field(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
        if (quota > 0 && period > 0)
            tightest = min(tightest, (quota - 1) / period + 1);
        char *slash = strrchr(folder + strlen(root), '/');
        if (!slash)
            return tightest;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

static long container_quota(void)
{
    long tightest = LONG_MAX;
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return tightest;
    /* Each line is "id:controllers:group"; the unified hierarchy lists no controllers. */
    for (char line[PATH_SIZE]; fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        if (!group)
            continue;
        bool unified = controllers[0] == '\0';
        if (unified || lists_cpu(controllers))
            tightest = min(tightest, group_quota(group, unified));
    }
    fclose(file);
    return tightest;
}

int xg_usable_processors(void)
{
    return (int)min(affinity_count(), container_quota());
}
