#include "sparse/conjugate.h"

#include <math.h>
#include <string.h>

enum { STEP_LIMIT = 1000 };

static void dot_each(const tl_linear_system *a, const double *u, const double *v, double *out) {
  for (int k = 0; k < a->width; k++) {
    double sum = 0;
    for (size_t at = (size_t)k; at < tl_offset(a->width, a->size); at += (size_t)a->width)
      sum += u[at] * v[at];
    out[k] = sum;
  }
}

/* out = u + sign * scale * v, with a scale for each vector */
static void add_each(const tl_linear_system *a, const double *u, double sign, const double *scale,
                     const double *v, double *out) {
  for (size_t at = 0; at < tl_offset(a->width, a->size);)
    for (int k = 0; k < a->width; k++, at++) out[at] = u[at] + sign * scale[k] * v[at];
}

void tl_conjugate_gradients(tl_context *context, const tl_linear_system *a, tl_accuracy accuracy,
                            double *b, double *x) {
  const size_t length = tl_offset(a->width, a->size), bytes = length * sizeof *x;
  const tl_mark mark = tl_mark_now(context);
  double *direction = TL_ZEROS(context, double, length), *image = TL_NEW(context, double, length);
  double error[TL_BATCH] = {0}, before[TL_BATCH] = {0}, explained[TL_BATCH] = {0};
  double scale[TL_BATCH] = {0};
  memset(x, 0, bytes);
  for (int step = 0; step < STEP_LIMIT; step++) {
    a->precondition(context, a, memcpy(image, b, bytes));
    dot_each(a, b, image, error);
    bool is_accurate = true;
    for (int k = 0; k < a->width; k++) {
      const double left = accuracy.corner ? accuracy.corner[k] - explained[k] : 0;
      is_accurate &= !(error[k] > fmax(accuracy.tolerance * accuracy.tolerance * explained[k],
                                       accuracy.share * left));
      scale[k] = before[k] > 0 ? error[k] / before[k] : 0;
    }
    if (is_accurate) break;
    add_each(a, image, 1, scale, direction, direction);
    a->multiply(context, a, direction, image);
    dot_each(a, direction, image, scale);
    bool moves = false;
    for (int k = 0; k < a->width; k++) { /* rounding can leave a direction with no curvature */
      scale[k] = scale[k] > 0 && error[k] > 0 ? error[k] / scale[k] : 0;
      explained[k] += scale[k] * error[k];
      before[k] = error[k];
      moves |= scale[k] > 0;
    }
    if (!moves) break;
    add_each(a, x, 1, scale, direction, x);
    add_each(a, b, -1, scale, image, b);
    tl_poll(context);
  }
  tl_release(context, mark);
}
