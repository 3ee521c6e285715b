/* Order statistics by partial sorting. No NaNs. */
#ifndef TL_LINALG_SELECT_H
#define TL_LINALG_SELECT_H

#include "base/types.h"

/* Rearranges v so that v[k] is its k-th smallest, counting from 0, with none larger before it
 * and none smaller after it. Returns v[k]. */
double tl_select(double *v, int n, int k);

#endif
