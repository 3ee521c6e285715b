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

/* A sample quantile, and the normal kernel that estimates the density there. */
typedef struct {
  double tau, quantile;
  double ties; /* how much of a row at the quantile counts as under it */
  double centre, bandwidth;
  double atom;   /* a value that the kernel leaves out, or NaN */
  bool smoothed; /* is a row's share under the quantile the kernel's integral? */
} tl_quantile_kernel;

typedef struct {
  tl_smoother gaussian, logistic, parabolic, triangular;
  tl_mixer normal_mixture, cauchy_mixture;
  /* Each row's `score`, tau less its share under the quantile; the kernel's `height` there; and
   * that height's `slope` in the centre. */
  void (*quantile_scores)(const tl_quantile_kernel *kernel, int n, const double *y, double *score,
                          double *height, double *slope);
} tl_convolution_kernels;

TL_DECLARE_KERNELS(convolution)

#endif
