/* The kernels of convolution smoothing (He, Pan, Tan and Zhou 2023), besides the uniform one. */
#ifndef TL_KERNEL_CONVOLUTION_H
#define TL_KERNEL_CONVOLUTION_H

#include "kernel/smooth.h"

typedef struct {
  tl_smoother gaussian, logistic, parabolic, triangular;
} tl_convolution_kernels;

TL_DECLARE_KERNELS(convolution)

#endif
