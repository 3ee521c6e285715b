/* The screening solver: from a plane near the answer, keep the rows in doubt, solve on those in the
 * same way, and check the rest. Every function here ends at an exact optimum however poor its
 * start. They need full rank and finite slopes, and start from `out->coef`. */
#ifndef TL_DRIVER_SCREEN_H
#define TL_DRIVER_SCREEN_H

#include "solver/split.h"

/* Are there enough rows for screening to pay? */
bool tl_worth_screening(const tl_matrix *x);

/* From a rough start, through a pilot sample. `tail` is the share of the rows that end on the
 * rarer side of the plane. A scene with a guide is taken to have heavy ties. */
tl_status tl_screen_from_afar(tl_context *context, const tl_scene *scene, double tail,
                              tl_solution *out);

/* From a start that leaves only the nearest `doubt` rows in doubt. */
tl_status tl_screen_from_near(tl_context *context, const tl_scene *scene, double doubt,
                              tl_solution *out);

/* One split meant to serve all the levels within `span` round `tau`, from the rough start `coef`,
 * which it improves. It may revise the scene's spread. False if it would keep too many rows. */
bool tl_split_for_levels(tl_context *context, tl_scene *scene, double tau, double span,
                         double *coef, tl_split *out);

/* The rows that tl_screen_from_afar() would leave in doubt after its pilot. */
double tl_doubt_after_pilot(const tl_matrix *x, double tail);

#endif
