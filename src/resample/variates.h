/* The random input of one bootstrap replicate, made in bulk from a stream of uniforms.
 *
 * Each scheme takes the same uniforms, and gives the same values, as R's rexp() or sample(), at a
 * fraction of their cost. So seeded results are those of code that calls these. */
#ifndef TL_RESAMPLE_VARIATES_H
#define TL_RESAMPLE_VARIATES_H

#include "base/context.h"

/* `fill` writes the next `count` uniforms of the open interval (0, 1). */
typedef struct {
  void (*fill)(void *state, int count, double *out);
  void *state;
} tl_uniforms;

/* A `fill` whose state is a tl_random. */
void tl_own_uniforms(void *random, int count, double *out);

/* R/native-resample.R names these, in this order. */
typedef enum {
  TL_DRAW_UNIFORM,
  TL_DRAW_EXPONENTIAL,
  TL_DRAW_MAMMEN, /* two points, with mean 0 and second and third moments 1 */
  TL_DRAW_WITH_REPLACEMENT,
  TL_DRAW_WITHOUT_REPLACEMENT
} tl_draw_kind;

/* A replicate is `size` numbers: one for each unit, or a sample of the units 1, 2, ..., `units`. */
typedef struct {
  tl_draw_kind kind;
  int units, size;
  bool rounding; /* samples as R did before version 3.6 */
} tl_scheme;

static inline bool tl_scheme_samples(const tl_scheme *scheme) {
  return scheme->kind >= TL_DRAW_WITH_REPLACEMENT;
}

/* Draws one replicate. `spare` has room for `units` integers. Does not allocate. */
void tl_scheme_draw(const tl_context *context, const tl_scheme *scheme, tl_uniforms source,
                    int *spare, double *out);

#endif
