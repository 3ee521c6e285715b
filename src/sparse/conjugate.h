/* Preconditioned conjugate gradients for A x = b, on one right side or a batch of them. */
#ifndef TL_SPARSE_CONJUGATE_H
#define TL_SPARSE_CONJUGATE_H

#include "sparse/laplacian.h"

typedef struct tl_linear_system tl_linear_system;

struct tl_linear_system {
  int size, width; /* of the vectors; the width is 1 or TL_BATCH */
  const void *data;
  /* out = A v */
  void (*multiply)(const tl_context *context, const tl_linear_system *a, const double *v,
                   double *out);
  /* v = M^-1 v, with M near A. Unknowns that always get 0 are left out of the system. */
  void (*precondition)(const tl_context *context, const tl_linear_system *a, double *v);
};

/* The error e'Ae, as M estimates it, may be tolerance^2 b'A^-1 b. If `corner` is given, it may
 * also be `share` times the Schur complement corner - b'A^-1 b. */
typedef struct {
  double tolerance, share;
  const double *corner; /* NULL, or one for each right side */
} tl_accuracy;

/* Sets x, and replaces b by b - A x. Rounding or a limit on the steps can end it early, so
 * callers judge the answer by its residuals. */
void tl_conjugate_gradients(tl_context *context, const tl_linear_system *a, tl_accuracy accuracy,
                            double *b, double *x);

#endif
