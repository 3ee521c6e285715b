#include "sample/quantile.h"

#include "sample/locate.h"

#include <float.h>
#include <math.h>

/* Cumulative weights this close, as a share of the total, are equal but for rounding. */
static const double MASS_TOLERANCE = 16 * DBL_EPSILON;
/* A rank this close to a whole number is not interpolated, as in R's quantile(). */
static const double RANK_TOLERANCE = 4 * DBL_EPSILON;

/* The sample as the rules see it: `unit` is one observation's weight. */
typedef struct {
  double total, unit, tolerance;
  bool weighted;
} scale;

/* Every quantile is a blend of two neighbouring values: the targets that find them. */
typedef struct {
  double left, right;
} neighbours;

static bool steps_at_ranks(tl_quantile_rule rule) {
  return rule <= TL_CLOSEST_OBSERVATION || rule == TL_QUANTILE_SET;
}

static bool interpolates(tl_quantile_rule rule) {
  return rule >= TL_INTERPOLATED_INVERTED_CDF && rule <= TL_NORMAL_UNBIASED;
}

/* The rank, usually not whole, at which a rule puts level p, times `unit`. */
static double place_of(tl_quantile_rule rule, double p, scale size) {
  const double total = size.total, unit = size.unit;
  double offset = 0; /* Hyndman and Fan's alpha, which equals their beta */
  switch (rule) {
  case TL_ORDER_STATISTIC:
    return p;
  case TL_INVERTED_CDF:
  case TL_AVERAGED_INVERTED_CDF:
  case TL_INTERPOLATED_INVERTED_CDF:
  case TL_QUANTILE_SET:
    return total * p;
  case TL_CLOSEST_OBSERVATION:
    return total * p - unit / 2;
  case TL_WEIBULL:
    break;
  case TL_HAZEN:
    offset = unit / 2;
    break;
  case TL_MEDIAN_UNBIASED:
    offset = unit / 3;
    break;
  case TL_NORMAL_UNBIASED:
    offset = unit * 3 / 8;
    break;
  default:
    return unit + (total - unit) * p;
  }
  return offset + p * (total + unit - offset - offset);
}

static bool is_odd(double whole) { return fmod(whole, 2) != 0; }

/* Without weights: the right neighbour's share, at `fraction` past the whole rank `rank`. */
static double share_by_rank(tl_quantile_rule rule, double rank, double fraction) {
  switch (rule) {
  case TL_INVERTED_CDF:
  case TL_HIGHER:
    return fraction > 0;
  case TL_AVERAGED_INVERTED_CDF:
    return fraction > 0 ? 1 : 0.5;
  case TL_CLOSEST_OBSERVATION:
    return fraction != 0 || is_odd(rank);
  case TL_LOWER:
  case TL_ORDER_STATISTIC:
    return 0;
  case TL_MIDPOINT:
    return fraction > 0 ? 0.5 : 0;
  case TL_NEAREST:
    return fraction == 0.5 ? !is_odd(rank) : fraction > 0.5;
  default:
    return fraction < RANK_TOLERANCE && rule != TL_LINEAR ? 0 : fraction;
  }
}

static double whole_rank(const tl_quantile_query *query, double place) {
  if (steps_at_ranks(query->rule)) return floor(place * (1 + query->rank_fuzz));
  return floor(interpolates(query->rule) && query->rule != TL_LINEAR ? place + RANK_TOLERANCE
                                                                     : place);
}

/* With weights: the right neighbour's share, if the left one's weight ends at `boundary`. */
static double share_by_mass(tl_quantile_rule rule, double place, double boundary, scale size) {
  switch (rule) {
  case TL_INVERTED_CDF:
  case TL_LOWER:
    return 0;
  case TL_HIGHER:
    return 1;
  case TL_AVERAGED_INVERTED_CDF:
  case TL_MIDPOINT:
    return 0.5;
  case TL_CLOSEST_OBSERVATION:
    return is_odd(round(boundary / size.unit));
  case TL_NEAREST:
    return !is_odd(round(boundary / size.unit));
  default:
    return size.unit > 2 * size.tolerance ? (place - boundary) / size.unit : 0.5;
  }
}

static neighbours neighbours_of(const tl_quantile_query *query, double p, scale size) {
  const tl_quantile_rule rule = query->rule;
  double place = place_of(rule, p, size);
  neighbours pair = {place - size.tolerance, place + size.tolerance};
  if (size.weighted) {
    if (p == 0 || p == 1) return (neighbours){(p - 0.5) * INFINITY, (p - 0.5) * INFINITY};
    if (steps_at_ranks(rule)) return pair;
    place -= size.unit / 2;
    const double inside = size.unit / 2 - size.tolerance;
    const double half = rule == TL_NEAREST || inside <= 0 ? size.tolerance : inside;
    return (neighbours){place - half, place + half};
  }
  if (rule == TL_QUANTILE_SET) {
    pair = (neighbours){ceil(pair.left), floor(pair.right) + 1};
  } else {
    const double rank = whole_rank(query, place);
    pair = (neighbours){rank, rank + 1};
  }
  return (neighbours){fmin(fmax(pair.left, 1), size.total), fmin(fmax(pair.right, 1), size.total)};
}

static double blend(const tl_quantile_query *query, double p, scale size, const tl_target *left,
                    const tl_target *right) {
  if (left->value == right->value) return left->value;
  const double place = place_of(query->rule, p, size), rank = whole_rank(query, place);
  const double share = size.weighted ? share_by_mass(query->rule, place, left->through, size)
                                     : share_by_rank(query->rule, rank, place - rank);
  if (share <= 0 || share >= 1) return share <= 0 ? left->value : right->value;
  return (1 - share) * left->value + share * right->value;
}

/* The left targets rise, and so do the right. `slot` says where each went, the left ones first. */
static void merge_targets(const neighbours *pairs, int count, tl_target *targets, int *slot) {
  for (int left = 0, right = 0; left + right < 2 * count;) {
    const int next = left + right;
    const bool take_left =
        right == count || (left < count && pairs[left].left <= pairs[right].right);
    slot[take_left ? left : count + right] = next;
    targets[next].mass = take_left ? pairs[left++].left : pairs[right++].right;
  }
}

/* Equal weights must give the unweighted value to the last digit, so they are dropped. */
static tl_values without_weights(tl_context *context, const tl_values *sample,
                                 const tl_census *census) {
  if (census->count + census->missing == sample->n) return (tl_values){sample->n, sample->x, NULL};
  double *kept = TL_NEW(context, double, (size_t)(census->count + census->missing) + 1);
  int n = 0;
  for (int i = 0; i < sample->n; i++) {
    kept[n] = sample->x[i];
    n += sample->weight[i] > 0;
  }
  return (tl_values){n, kept, NULL};
}

void tl_sample_quantiles(tl_context *context, const tl_values *sample, const tl_census *census,
                         const tl_quantile_query *query, double *out) {
  const tl_mark mark = tl_mark_now(context);
  const int count = query->count;
  tl_values values = *sample;
  const bool weighted = census->heaviest > census->lightest * (1 + MASS_TOLERANCE);
  if (values.weight && !weighted) values = without_weights(context, sample, census);
  const double total = weighted ? tl_sum_value(census->mass) : census->count;
  const scale size = {total, weighted ? census->lightest : 1, MASS_TOLERANCE * total, weighted};

  neighbours *pairs = TL_NEW(context, neighbours, count);
  tl_target *targets = TL_NEW(context, tl_target, 2 * (size_t)count);
  int *slot = TL_NEW(context, int, 2 * (size_t)count);
  for (int k = 0; k < count; k++) pairs[k] = neighbours_of(query, query->levels[k], size);
  merge_targets(pairs, count, targets, slot);
  tl_locate(context, &values, targets, 2 * count);
  for (int k = 0; k < count; k++) {
    const tl_target *left = &targets[slot[k]], *right = &targets[slot[count + k]];
    if (query->rule == TL_QUANTILE_SET) {
      out[k] = left->value;
      out[count + k] = right->value;
    } else {
      out[k] = blend(query, query->levels[k], size, left, right);
    }
  }
  tl_release(context, mark);
}
