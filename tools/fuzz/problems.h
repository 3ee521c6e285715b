/* Random problems, mostly degenerate, each of which has an optimum by construction. */
#ifndef TL_FUZZ_PROBLEMS_H
#define TL_FUZZ_PROBLEMS_H

#include "base/context.h"
#include "base/problem.h"

/* Seeds from this one on give the hardest family: timestamps, and a response with heavy ties. */
#define FUZZ_TIED_TIMES 1000000000
/* And from this one on, so many columns that ADMM comes before the simplex. */
#define FUZZ_WIDE 2000000000

/* The same problem for the same seed, in the context's memory. */
tl_problem fuzz_problem(tl_context *context, uint64_t seed);

#endif
