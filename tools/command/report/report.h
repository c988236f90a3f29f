/* Reports a conformance run as text, JSON or JUnit XML. */
#ifndef TOOLS_REPORT_H
#define TOOLS_REPORT_H

#include "tools/conformance/suite.h"

#include <stdio.h>

/* If the device could not start, `report` is NULL and `error` says why. */
struct device_run {
    const char *id; /* as the user gave it, or NULL for the environment's choice */
    struct suite_report *report;
    char error[2048];
};

struct run {
    const char *program;
    uint64_t seed;
    struct device_run *devices;
    int device_count;
};

struct replay {
    char text[2048];
};

/* Returns a shell command that runs only the case `name` on `device`, with the seed of `run` and the
 * present CROSSGRAD_* variables. */
struct replay replay_command(const struct run *run, const char *device, const char *name);

void report_text(const struct run *run, const struct suite_report *report);
void report_json(const struct run *run);
void report_junit(const struct run *run, FILE *file);

#endif
