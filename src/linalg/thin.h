/* A dense matrix that is multiplied by vectors again and again, and most of whose columns are thin:
 * nearly all zeros, as a factor's are. Their other entries are listed once, by groups of rows. */
#ifndef TL_LINALG_THIN_H
#define TL_LINALG_THIN_H

#include "base/context.h"

typedef struct tl_thin tl_thin;

/* NULL if the lists would not pay. Borrows `x`. */
tl_thin *tl_thin_new(tl_context *context, const tl_matrix *x);

/* As the dense kernels of these names, for `rows` that tl_run_pass() gives. They may leave memory
 * in `worker`. */
void tl_thin_combine(tl_context *worker, const tl_thin *x, tl_range rows, double alpha,
                     const double *coef, const double *start, double *out);
void tl_thin_accumulate(tl_context *worker, const tl_thin *x, tl_range rows, const double *v,
                        double *sum);

#endif
