/* Random problems, mostly degenerate, each of which has an optimum by construction. */
#ifndef TL_FUZZ_PROBLEMS_H
#define TL_FUZZ_PROBLEMS_H

#include "base/context.h"
#include "base/problem.h"

/* The same problem for the same seed, in the context's memory. */
tl_problem fuzz_problem(tl_context *context, uint64_t seed);

#endif
