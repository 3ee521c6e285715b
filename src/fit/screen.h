/* The screening solver, after Portnoy and Koenker's (1997) preprocessing: keep the band of rows
 * round a plane near the answer, solve on those in the same way, and check the rest. Both functions
 * start from `out->coef`, and end at an exact optimum however poor that is. They need full rank and
 * finite slopes. */
#ifndef TL_FIT_SCREEN_H
#define TL_FIT_SCREEN_H

#include "solver/split.h"

/* From a rough start, through a pilot sample. `tail` is the share of the rows that end on the rarer
 * side of the plane. If `perturbed_y` is set, ties are taken to be heavy. */
tl_status tl_screen_from_afar(tl_context *context, const tl_screening *screening, double tail,
                              tl_solution *out);

/* From a start so good that only the nearest `band_rows` rows may change sides. */
tl_status tl_screen_from_near(tl_context *context, const tl_screening *screening, double band_rows,
                              tl_solution *out);

#endif
