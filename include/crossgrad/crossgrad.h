/* crossgrad: gradient kernels for whatever device is at hand.
 *
 * This header brings in the core API, for C99 or later and for C++. The tape, the backend interface
 * and the bridges to CUDA, OpenCL and DLPack have headers of their own.
 *
 * Any thread may call any function; each call on a context holds its lock. Failures are statuses, with a
 * message in xg_last_error(). The library never aborts or exits, and prints only when asked to trace.
 */
#ifndef CROSSGRAD_CROSSGRAD_H
#define CROSSGRAD_CROSSGRAD_H

#include <crossgrad/context.h>
#include <crossgrad/device.h>
#include <crossgrad/dtype.h>
#include <crossgrad/event.h>
#include <crossgrad/memory.h>
#include <crossgrad/ops.h>
#include <crossgrad/status.h>
#include <crossgrad/tensor.h>
#include <crossgrad/version.h>

#endif
