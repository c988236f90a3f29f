#ifndef TOOLS_DEVICES_H
#define TOOLS_DEVICES_H

#include <crossgrad/crossgrad.h>

/* The device at this position among those of all backends; NULL past the end. */
const xg_device *nth_device(int index);

#endif
