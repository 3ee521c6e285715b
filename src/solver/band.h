/* How wide a band round a plane must be to hold a given number of rows. */
#ifndef TL_SOLVER_BAND_H
#define TL_SOLVER_BAND_H

#include "kernel/screen.h"

/* A band that holds about `wanted` rows, and besides a few of every rare kind. */
tl_band tl_band_holding(const tl_context *context, const tl_residuals *rows, double wanted);

#endif
