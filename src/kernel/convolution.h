/* The kernels of convolution smoothing (He, Pan, Tan and Zhou 2023), besides the uniform one,
 * and of density estimates. */
#ifndef TL_KERNEL_CONVOLUTION_H
#define TL_KERNEL_CONVOLUTION_H

#include "kernel/smooth.h"

/* A function's value at a point, and its first two derivatives. */
typedef struct {
  double value, slope, curvature;
} tl_jet;

/* The density at `point` of n laws with these centres, masses and reciprocal scales. */
typedef tl_jet (*tl_mixer)(int n, const double *centre, const double *precision, const double *mass,
                           double point);

typedef struct {
  tl_smoother gaussian, logistic, parabolic, triangular;
  tl_mixer normal_mixture, cauchy_mixture;
} tl_convolution_kernels;

TL_DECLARE_KERNELS(convolution)

#endif
