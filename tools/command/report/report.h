/* The three forms of a conformance run's report. */
#ifndef TOOLS_CONFORMANCE_REPORT_H
#define TOOLS_CONFORMANCE_REPORT_H

#include "tools/conformance/suite.h"

#include <stdio.h>

/* One device's part: a report, or else why the device could not start. */
struct device_run {
    const char *id;
    struct suite_report *report;
    char error[2048];
};

struct run {
    const char *program;
    uint64_t seed;
    struct device_run *devices;
    int device_count;
};

/* A shell command that runs just this case again, under the same variables. */
struct replay {
    char text[2048];
};

struct replay replay_command(const struct run *run, const char *device, const char *name);

void report_text(const struct run *run, const struct suite_report *report);
void report_json(const struct run *run);
void report_junit(const struct run *run, FILE *file);

#endif
