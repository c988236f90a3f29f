/* A matrix product as a custom node of a tape. crossgrad has none of its own, so this is where an app calls
 * its BLAS. */
#ifndef PRODUCT_H
#define PRODUCT_H

#include <crossgrad/tape.h>

/* Multiplies float32 [count, rows, inner] by [count, inner, columns]. Like the tape's own functions, it
 * returns NULL after a failure. */
xg_value *product(xg_tape *t, xg_value *a, xg_value *b);

/* Swaps the last two of three axes. */
xg_value *transpose(xg_tape *t, xg_value *x);

#endif
