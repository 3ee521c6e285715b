#include "additive/penalty.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "kernel/dense.h"
#include "linalg/cholesky.h"

enum { MOST_UPDATES = 40 };
static const double PIVOT_TOLERANCE = 1e-14;
static const double SETTLED_DF = 0.01;     /* a smaller change in degrees of freedom is none */
static const double NEGLIGIBLE_DF = 0.002; /* a penalty that leaves fewer grows no further */
static const double LONGEST_STEP = 3;      /* in log lambda */
static const double HARMLESS_MOVE = 0.01;  /* in standard errors */

/* a += factor S, where `a` has `rows` rows and starts at the penalty's first row and column. */
static void add_block(const tl_roughness *penalty, double factor, int rows, double *a) {
  const int size = penalty->columns.count;
  for (int j = 0; j < size; j++)
    for (int i = 0; i < size; i++)
      a[tl_offset(rows, j) + (size_t)i] += factor * penalty->matrix[tl_offset(size, j) + (size_t)i];
}

/* trace(a S), with `a` as above. */
static double block_trace(const tl_context *context, const tl_roughness *penalty, int rows,
                          const double *a) {
  const int size = penalty->columns.count;
  double trace = 0;
  for (int j = 0; j < size; j++)
    trace +=
        tl_dense(context)->dot(size, a + tl_offset(rows, j), penalty->matrix + tl_offset(size, j));
  return trace;
}

static size_t corner(const tl_roughness *penalty, int p) {
  return tl_offset(p + 1, penalty->columns.from);
}

void tl_add_penalties(const tl_penalties *penalties, double *a) {
  for (int j = 0; j < penalties->count; j++) {
    const tl_roughness *penalty = &penalties->penalty[j];
    add_block(penalty, penalties->lambda[j], penalties->p, a + corner(penalty, penalties->p));
  }
}

static double roughness(const tl_context *context, const tl_roughness *penalty, const double *d) {
  const int size = penalty->columns.count;
  const double *own = d + penalty->columns.from;
  double total = 0;
  for (int j = 0; j < size; j++)
    total += own[j] * tl_dense(context)->dot(size, own, penalty->matrix + tl_offset(size, j));
  return total;
}

/* lambda_j trace(S^- S_j), where S is the whole penalty: the dimensions that penalty j governs. */
static double governed(tl_context *context, const tl_penalties *penalties, int j) {
  const tl_roughness *own = &penalties->penalty[j];
  if (own->rank > 0) return own->rank;
  const int size = own->columns.count;
  const tl_mark mark = tl_mark_now(context);
  double *total = TL_ZEROS(context, double, tl_offset(size, size));
  double *inverse = TL_NEW(context, double, tl_offset(size, size));
  for (int k = 0; k < penalties->count; k++) {
    const tl_roughness *other = &penalties->penalty[k];
    /* One that overlaps no other only fills the null space, so any size of it will do. */
    if (other->columns.from == own->columns.from)
      add_block(other, penalties->lambda[other->rank > 0 ? j : k], size, total);
  }
  tl_cholesky_factor(context, size, PIVOT_TOLERANCE, total);
  tl_cholesky_invert(context, size, total, inverse);
  const double trace = block_trace(context, own, size, inverse);
  tl_release(context, mark);
  return penalties->lambda[j] * trace;
}

/* S d errs by about eps |S| |d| in the directions that S leaves free, as for a straight line with
 * hardly any noise. Each lambda is kept to where that moves the fit by a share of its error. */
static void limit_penalties(const tl_penalties *penalties, const double *hessian,
                            const double *departure) {
  for (int j = 0; j < penalties->count; j++) {
    const tl_roughness *penalty = &penalties->penalty[j];
    const int size = penalty->columns.count;
    double information = 0, rounding = 0;
    for (int k = 0; k < size; k++) {
      const int column = penalty->columns.from + k;
      information += hessian[tl_offset(penalties->p + 1, column)] / size;
      rounding += DBL_EPSILON * penalty->matrix[tl_offset(size + 1, k)] * fabs(departure[column]);
    }
    if (information > 0 && rounding > 0)
      penalties->lambda[j] =
          fmin(penalties->lambda[j], HARMLESS_MOVE * sqrt(information) / rounding);
  }
}

/* The update creeps where the likelihood is flat, so steps that keep their direction lengthen. */
typedef struct {
  double df, step, stretch;
} update;

double tl_choose_penalties(tl_context *context, const tl_penalties *penalties,
                           const double *hessian, const double *pull, const double *departure) {
  const int p = penalties->p;
  const size_t size = tl_offset(p, p);
  const tl_mark mark = tl_mark_now(context);
  double *factor = TL_NEW(context, double, size), *inverse = TL_NEW(context, double, size);
  double *d = TL_NEW(context, double, p), *lambda = penalties->lambda, df = p;
  update *last = TL_ZEROS(context, update, penalties->count);
  limit_penalties(penalties, hessian, departure);
  for (int round = 0; round < MOST_UPDATES; round++) {
    tl_poll(context);
    memcpy(factor, hessian, size * sizeof *factor);
    tl_add_penalties(penalties, factor);
    df = tl_cholesky_factor(context, p, PIVOT_TOLERANCE, factor);
    tl_cholesky_invert(context, p, factor, inverse);
    memcpy(d, pull, (size_t)p * sizeof *d);
    tl_cholesky_solve(context, p, factor, d);
    bool settled = true;
    for (int j = 0; j < penalties->count; j++) {
      const tl_roughness *penalty = &penalties->penalty[j];
      const double taken =
          lambda[j] * block_trace(context, penalty, p, inverse + corner(penalty, p));
      df -= taken;
      if (penalty->fixed) continue;
      const double left = fmax(governed(context, penalties, j) - taken, 1e-3 * NEGLIGIBLE_DF);
      const double price = fmax(lambda[j] * roughness(context, penalty, d), 1e-300);
      double step = log(left / price);
      if (step > 0 && left < NEGLIGIBLE_DF) step = 0;
      const bool still = round > 0 && fabs(left - last[j].df) < SETTLED_DF && step > -0.1;
      settled = settled && (still || fabs(step) < SETTLED_DF);
      const double stretch = step * last[j].step > 0 ? fmin(1.5 * last[j].stretch, 8) : 1;
      last[j] = (update){left, step, stretch};
    }
    if (settled) break;
    for (int j = 0; j < penalties->count; j++)
      lambda[j] *= exp(fmax(-LONGEST_STEP, fmin(last[j].stretch * last[j].step, LONGEST_STEP)));
    limit_penalties(penalties, hessian, departure);
  }
  tl_release(context, mark);
  return df;
}

/* move = the step from d to the minimum over the entries that are not held; slope = g - A d. */
static void free_step(tl_context *context, int p, const double *a, const bool *held,
                      const double *slope, double *move) {
  const tl_mark mark = tl_mark_now(context);
  double *factor = TL_CLONE(context, double, a, tl_offset(p, p));
  for (int j = 0; j < p; j++)
    if (held[j]) factor[tl_offset(p + 1, j)] = 0; /* the factor leaves such a column out */
  tl_cholesky_factor(context, p, PIVOT_TOLERANCE, factor);
  memcpy(move, slope, (size_t)p * sizeof *move);
  tl_cholesky_solve(context, p, factor, move);
  tl_release(context, mark);
}

/* The primal active-set method, from d = 0. */
void tl_bounded_minimum(tl_context *context, int p, const double *a, const double *g,
                        const double *lower, double *d) {
  const tl_mark mark = tl_mark_now(context);
  double *slope = TL_CLONE(context, double, g, p), *move = TL_NEW(context, double, p);
  bool *held = TL_NEW(context, bool, p);
  for (int j = 0; j < p; j++) {
    d[j] = 0;
    held[j] = lower[j] == 0;
  }
  for (int round = 0; round < 10 * p; round++) {
    tl_poll(context);
    free_step(context, p, a, held, slope, move);
    double length = 1, best = 1e-12;
    int blocking = -1, freed = -1;
    for (int j = 0; j < p; j++) {
      if (held[j] || d[j] + length * move[j] >= lower[j]) continue;
      length = (lower[j] - d[j]) / move[j];
      blocking = j;
    }
    for (int j = 0; j < p; j++) {
      d[j] = fmax(d[j] + length * move[j], lower[j]);
      tl_dense(context)->add_scaled(p, -length * move[j], a + tl_offset(p, j), slope);
    }
    for (int j = 0; j < p && blocking < 0; j++) {
      const double gain = held[j] ? slope[j] * fabs(slope[j]) / a[tl_offset(p + 1, j)] : 0;
      if (!(gain > best)) continue;
      best = gain;
      freed = j;
    }
    if (blocking < 0 && freed < 0) break;
    if (blocking >= 0) d[blocking] = lower[blocking];
    held[tl_max(blocking, freed)] = blocking >= 0;
  }
  tl_release(context, mark);
}
