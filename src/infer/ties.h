/* Where normal theory fails a quantile: on a mass point of the response, and beside one. */
#ifndef TL_INFER_TIES_H
#define TL_INFER_TIES_H

#include "infer/hessian.h"

/* Fewer equal values than this are no mass point. */
enum { TL_LEAST_TIES = 5 };

/* The whitened directions in which the fit sits on a mass point, as orthonormal columns.
 *
 * Along a direction let a share s of the rows, effectively k of them, have zero residuals. The
 * fitted level varies there by sqrt(tau (1 - tau) s / k). If s is three times that, most samples
 * give the very same estimate. */
tl_matrix tl_tied_directions(tl_context *context, const tl_equations *equations);

/* The largest share of the kernel's mass that has one value of the response, among values that
 * TL_LEAST_TIES rows have; 0 if that share is below 1 / 64. */
double tl_heap_share(tl_context *context, const tl_equations *equations,
                     const tl_kernel_hessian *kernel);

#endif
