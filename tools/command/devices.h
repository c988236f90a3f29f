#ifndef TOOLS_DEVICES_H
#define TOOLS_DEVICES_H

#include <crossgrad/crossgrad.h>

/* Returns device number `index`, counting through all the backends in order, or NULL if there are fewer. */
const xg_device *nth_device(int index);

#endif
