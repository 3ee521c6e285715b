/* With r = y - x'b and gap = limit - y, a row's loss is
 *
 *   w (tau r + max(-r, 0))  +  w (tau - 1) max(-r - gap, 0),
 *
 * a convex part and a concave one, each with one kink. The minimum along a line lies at a convex
 * kink, and is found by branch and bound: partition the kinks as quickselect does, and drop an
 * interval if the convex part's end tangents plus the concave part's chord stay above the best. */
#include "model/powell_line.h"
#include "base/random.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Adds bend * max(t - at, 0) to the loss. */
typedef struct {
  double at, bend;
} kink;

typedef struct {
  double intercept, slope;
} tangent;

/* The convex or the concave part on an interval: its kinks there, and its tangents at the ends. */
typedef struct {
  kink *kinks;
  int count;
  tangent left, right;
} part;

typedef struct {
  double from, to;
  part convex, concave;
} interval;

struct tl_powell_line {
  const tl_powell *problem;
  kink *convex, *concave, *spare; /* n each */
  const double *residual, *speed;
  double total_speed; /* sum w |speed|, the scale of the slopes' rounding */
  tl_line_minimum best;
};

tl_powell_line *tl_powell_line_new(tl_context *context, const tl_powell *problem) {
  const tl_powell_line line = {.problem = problem,
                               .convex = TL_NEW(context, kink, problem->x.n),
                               .concave = TL_NEW(context, kink, problem->x.n),
                               .spare = TL_NEW(context, kink, problem->x.n)};
  return TL_CLONE(context, tl_powell_line, &line, 1);
}

static double value_at(tangent line, double t) { return line.intercept + line.slope * t; }

/* Adds scale * max(t speed - level, 0). */
static inline void add_hinge(part *sum, double scale, double level, double speed) {
  const double falling = scale * (speed < 0), rising = scale - falling;
  sum->kinks[sum->count++] = (kink){level / speed, scale * fabs(speed)};
  sum->left = (tangent){sum->left.intercept - falling * level, sum->left.slope + falling * speed};
  sum->right = (tangent){sum->right.intercept - rising * level, sum->right.slope + rising * speed};
}

static void cover_kinks(interval *range, const part *of) {
  for (int k = 0; k < of->count; k++) {
    const double at = of->kinks[k].at;
    range->from = at < range->from ? at : range->from;
    range->to = at > range->to ? at : range->to;
  }
}

static interval whole_line(tl_powell_line *line) {
  const tl_powell *problem = line->problem;
  const double tau = problem->tau;
  part convex = {.kinks = line->convex}, concave = {.kinks = line->concave};
  tangent rest = {0, 0};
  double total_speed = 0;
  for (int i = 0; i < problem->x.n; i++) {
    const double w = problem->weight[i], r = line->residual[i], speed = line->speed[i];
    const double gap = problem->limit[i] - problem->y[i];
    if (fabs(speed) < TL_PARALLEL_SPEED) {
      rest.intercept += tl_powell_row_loss(problem, i, r);
      continue;
    }
    rest = (tangent){rest.intercept + tau * w * r, rest.slope - tau * w * speed};
    total_speed += w * fabs(speed);
    /* The two kinks of a censored row coincide, and their sum is convex. */
    add_hinge(&convex, gap > 0 ? w : tau * w, r, speed);
    if (gap > 0 && gap < INFINITY) add_hinge(&concave, (tau - 1) * w, r + gap, speed);
  }
  convex.left = (tangent){convex.left.intercept + rest.intercept, convex.left.slope + rest.slope};
  convex.right =
      (tangent){convex.right.intercept + rest.intercept, convex.right.slope + rest.slope};
  line->total_speed = total_speed;
  interval whole = {INFINITY, -INFINITY, convex, concave};
  cover_kinks(&whole, &convex);
  cover_kinks(&whole, &concave);
  return whole;
}

/* Leaves the kinks before t in `whole`, and returns the part with those after it. */
static part split_part(part *whole, double t, kink *spare) {
  kink *const kinks = whole->kinks;
  tangent middle = whole->left;
  int before = 0, after = 0;
  for (int k = 0; k < whole->count; k++) {
    const kink here = kinks[k];
    const double passed = here.bend * (here.at <= t);
    middle = (tangent){middle.intercept - passed * here.at, middle.slope + passed};
    kinks[before] = spare[after] = here;
    before += here.at < t;
    after += here.at > t;
  }
  memcpy(kinks + before, spare, (size_t)after * sizeof *spare);
  const part upper = {kinks + before, after, middle, whole->right};
  *whole = (part){kinks, before, whole->left, middle};
  return upper;
}

/* How far rounding may move a value that is read from the tangents at t. */
static double rounding_at(const tl_powell_line *line, double t) {
  return 64 * DBL_EPSILON * line->total_speed * fabs(t);
}

static bool may_hold_lower(const tl_powell_line *line, const interval *range) {
  const tangent left = range->convex.left, right = range->convex.right;
  const double from = range->from, to = range->to;
  const double first = value_at(range->concave.left, from);
  const double last = value_at(range->concave.right, to);
  const double bound = line->best.loss + rounding_at(line, fabs(from) + fabs(to));
  if (value_at(left, from) + first < bound || value_at(right, to) + last < bound) return true;
  const double corner = (left.intercept - right.intercept) / (right.slope - left.slope);
  return corner > from && corner < to &&
         value_at(left, corner) + first + (last - first) * (corner - from) / (to - from) < bound;
}

/* Sums the loss afresh, since the tangents lose digits far along the line. */
static void try_step(tl_powell_line *line, double t) {
  tl_line_minimum trial = {-1, t, 0};
  for (int i = 0; i < line->problem->x.n; i++) {
    const double r = line->residual[i], speed = line->speed[i];
    trial.loss += tl_powell_row_loss(line->problem, i, r - t * speed);
    if (fabs(speed) >= TL_PARALLEL_SPEED && fabs(r - t * speed) <= 4 * DBL_EPSILON * fabs(r))
      trial.row = i;
  }
  if (trial.row >= 0 && trial.loss < line->best.loss) line->best = trial;
}

static void search(tl_powell_line *line, interval *range) {
  while (range->convex.count > 0 && may_hold_lower(line, range)) {
    tl_random random = {(uint64_t)range->convex.count};
    const double t = range->convex.kinks[tl_random_below(&random, range->convex.count)].at;
    interval upper = {t, range->to, split_part(&range->convex, t, line->spare), {0}};
    upper.concave = split_part(&range->concave, t, line->spare);
    range->to = t;
    const double loss = value_at(upper.convex.left, t) + value_at(upper.concave.left, t);
    if (loss < line->best.loss + rounding_at(line, t)) try_step(line, t);
    /* The downhill side goes first, as its minimum then bounds the other's. */
    if (upper.convex.left.slope + upper.concave.left.slope < 0) {
      search(line, &upper);
    } else {
      search(line, range);
      *range = upper;
    }
  }
}

tl_line_minimum tl_powell_line_minimum(tl_powell_line *line, const double *residual,
                                       const double *speed, double bound) {
  line->residual = residual;
  line->speed = speed;
  line->best = (tl_line_minimum){-1, 0, bound};
  interval whole = whole_line(line);
  search(line, &whole);
  return line->best;
}
