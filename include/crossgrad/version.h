/* The version of these headers, and of the library that is loaded. */
#ifndef CROSSGRAD_VERSION_H
#define CROSSGRAD_VERSION_H

#include <crossgrad/linkage.h>

#define XG_VERSION_MAJOR 0
#define XG_VERSION_MINOR 1
#define XG_VERSION_PATCH 0

/* Returns the loaded library's version as "major.minor.patch", in static storage. */
XG_API const char *xg_version(void);

#endif
