/* The screening solver: from a plane near the answer, keep the rows in doubt, solve on those in the
 * same way, and check the rest. Both functions start from `out->coef`, and end at an exact optimum
 * however poor that is. They need full rank and finite slopes. */
#ifndef TL_FIT_SCREEN_H
#define TL_FIT_SCREEN_H

#include "solver/split.h"

/* From a rough start, through a pilot sample. `tail` is the share of the rows that end on the
 * rarer side of the plane. A scene with a guide is taken to have heavy ties. */
tl_status tl_screen_from_afar(tl_context *context, const tl_scene *scene, double tail,
                              tl_solution *out);

/* From a start that leaves only the nearest `doubt` rows in doubt. */
tl_status tl_screen_from_near(tl_context *context, const tl_scene *scene, double doubt,
                              tl_solution *out);

#endif
