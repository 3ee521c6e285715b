/* The bread of the default sandwich, for any fit that is a linear quantile regression, exactly or
 * once linearised. It sees no R and allocates only from its context, so it can run in a thread. */
#ifndef TL_INFER_BREAD_H
#define TL_INFER_BREAD_H

#include "infer/hessian.h"

/* All p x p arrays are whitened. The estimate moves by `bread` times the scores' sum. */
typedef struct {
  tl_kernel_hessian kernel;
  double *inverse; /* of the kernel's Hessian, and zero in the directions where that vanishes... */
  tl_matrix flat;  /* ...which are these orthonormal columns */
  double *bread;   /* `inverse` after the checks of infer/secant.h; it need not be symmetric */
  double heap;     /* as tl_heap_share() gives it, or 0 if the secants show it to be harmless */
  /* NULL, or the root of the scores' covariance over tau (1 - tau), where that exceeds I. */
  double *misfit;
} tl_bread;

typedef struct {
  bool misfit;   /* look for it? It makes sense for independent rows only. */
  double widest; /* as for tl_estimate_hessian() */
  /* NULL, or sum_i c_i w_i^2 z_i z_i' over the rows that lie strictly in the nearer tail. */
  const double *tail;
} tl_bread_request;

tl_status tl_check_bread(tl_context *context, const tl_equations *equations,
                         const tl_bread_settings *settings, const tl_bread_request *request,
                         tl_bread *out);

#endif
