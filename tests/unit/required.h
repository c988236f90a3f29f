/* The devices whose absence is a failure, and not a skip. */
#ifndef TESTS_UNIT_REQUIRED_H
#define TESTS_UNIT_REQUIRED_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Meson takes this exit status for a skip. */
enum { EXIT_SKIP = 77 };

/* Returns whether the comma-separated list CROSSGRAD_TEST_DEVICES names the device. */
static inline bool is_required(const char *device)
{
    for (const char *item = getenv("CROSSGRAD_TEST_DEVICES"); item && *item; item += strspn(item, ", ")) {
        size_t length = strcspn(item, ", ");
        if (length == strlen(device) && strncmp(item, device, length) == 0)
            return true;
        item += length;
    }
    return false;
}

#endif
