/* Wrong products of a thin matrix would only slow a fit, so no certificate could show them. */
#ifndef TL_FUZZ_THIN_H
#define TL_FUZZ_THIN_H

#include "base/context.h"

/* NULL if those of a random one agree with plain loops; else the fault. */
const char *judge_thin_products(tl_context *context, uint64_t seed);

#endif
