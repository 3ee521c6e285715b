#include "kernel/convolution.h"
#include "kernel/smooth_loops.h"

/* The polynomial with these `count` coefficients, the highest first. */
INLINE vec horner(const double *coefficient, int count, vec v) {
  vec sum = splat(coefficient[0]);
  UNROLL
  for (int k = 1; k < count; k++) sum = sum * v + coefficient[k];
  return sum;
}

/* exp(-v) for 0 <= v <= 700, as 2^k exp(r) with |r| <= log(2) / 2. */
INLINE vec exp_of_minus(vec v) {
  static const double taylor[] = {1 / 479001600.0,
                                  1 / 39916800.0,
                                  1 / 3628800.0,
                                  1 / 362880.0,
                                  1 / 40320.0,
                                  1 / 5040.0,
                                  1 / 720.0,
                                  1 / 120.0,
                                  1 / 24.0,
                                  1 / 6.0,
                                  1 / 2.0,
                                  1,
                                  1};
  const double log_two = 0.6931471805599453;
  const double biased = 0x1.8p52 + 1023; /* adding it leaves k + 1023 in the lowest bits */
  const vec exponent = biased - v * (1 / log_two);
  const vec power = (vec)(((mask)exponent & 0x7ff) << 52);
  return power * horner(taylor, 13, (biased - exponent) * log_two - v);
}

/* The two tails' mass is exp(-u^2 / 2) times a polynomial in (4 - |u|) / (4 + |u|). It was fitted
 * by least squares on 0 <= |u| <= 9, and the product errs by less than 1e-15. */
INLINE vec gaussian_shape(vec u, vec *derivative) {
  static const double tails[] = {
      1.0458104391660185e-07,  -1.4514042017935649e-06, 7.5789358317982358e-06,
      -1.6353391141363328e-05, -2.4884805551341809e-06, 5.3334060642080721e-05,
      9.2515360983754489e-05,  -0.0003745156931094094,  -0.0012777614341175046,
      0.0010152083455921984,   0.016984165884054193,    0.061729612596287099,
      0.14341481423976041,     0.24875851069803348,     0.34079544309698079,
      0.18882128260391545};
  const vec size = vec_min(splat(9), vec_abs(u)), bell = exp_of_minus(size * size / 2);
  *derivative = 0.7978845608028654 * bell; /* sqrt(2 / pi) */
  return times_sign(1 - bell * horner(tails, 16, (4 - size) / (4 + size)), u);
}

INLINE vec logistic_shape(vec u, vec *derivative) {
  const vec odds = exp_of_minus(vec_min(splat(40), vec_abs(u))), level = (1 - odds) / (1 + odds);
  *derivative = (1 - level * level) / 2;
  return times_sign(level, u);
}

INLINE vec parabolic_shape(vec u, vec *derivative) {
  const vec size = vec_min(splat(1), vec_abs(u));
  *derivative = 1.5 * (1 - size * size);
  return times_sign(size * (1.5 - size * size / 2), u);
}

INLINE vec triangular_shape(vec u, vec *derivative) {
  const vec size = vec_min(splat(1), vec_abs(u));
  *derivative = 2 * (1 - size);
  return times_sign(size * (2 - size), u);
}

#define SMOOTHER_LOOPS(name)                                                                       \
  KERNEL void name##_scores(const tl_smooth_rows *rows, double step, const double *change,         \
                            double *score) {                                                       \
    smooth_scores_with(name##_shape, rows, step, change, score);                                   \
  }                                                                                                \
  KERNEL tl_line_point name##_along(const tl_smooth_rows *rows, double step,                       \
                                    const double *change) {                                        \
    return smooth_along_with(name##_shape, rows, step, change);                                    \
  }

SMOOTHER_LOOPS(gaussian)
SMOOTHER_LOOPS(logistic)
SMOOTHER_LOOPS(parabolic)
SMOOTHER_LOOPS(triangular)

typedef struct {
  vec value, slope, curvature;
} jets;

INLINE jets normal_jets(vec u) {
  const vec square = vec_min(splat(1400), u * u), peak = splat(0.39894228040143267794);
  const vec k = keep_where(square < 1400, peak * exp_of_minus(square / 2));
  return (jets){k, -u * k, (square - 1) * k};
}

INLINE jets cauchy_jets(vec u) {
  const vec q = 1 / (1 + u * u), k = 0.31830988618379067154 * q;
  return (jets){k, -2 * u * q * k, (6 - 8 * q) * q * k};
}

INLINE tl_jet mix(jets (*law)(vec), int n, const double *centre, const double *precision,
                  const double *mass, double point) {
  jets sum = {splat(0), splat(0), splat(0)};
  for (int i = 0; i < n; i += LANES) {
    const vec rate = load_first(precision + i, n - i, 0);
    const vec height = load_first(mass + i, n - i, 0) * rate;
    const jets term = law((point - load_first(centre + i, n - i, 0)) * rate);
    sum.value += height * term.value;
    sum.slope += height * rate * term.slope;
    sum.curvature += height * rate * rate * term.curvature;
  }
  return (tl_jet){lane_sum(sum.value), lane_sum(sum.slope), lane_sum(sum.curvature)};
}

KERNEL tl_jet normal_mixture(int n, const double *centre, const double *precision,
                             const double *mass, double point) {
  return mix(normal_jets, n, centre, precision, mass, point);
}

KERNEL tl_jet cauchy_mixture(int n, const double *centre, const double *precision,
                             const double *mass, double point) {
  return mix(cauchy_jets, n, centre, precision, mass, point);
}

KERNEL void quantile_scores(const tl_quantile_kernel *kernel, int n, const double *y, double *score,
                            double *height, double *slope) {
  const tl_quantile_kernel k = *kernel;
  const double precision = 1 / k.bandwidth;
  for (int i = 0; i < n; i += LANES) {
    const vec value = load_first(y + i, n - i, 0);
    const vec u = vec_max(splat(-9), vec_min(splat(9), (value - k.centre) * precision));
    vec bell, under = (1 - gaussian_shape(u, &bell)) / 2;
    if (!k.smoothed)
      under = choose(value < k.quantile, splat(1), keep_where(value == k.quantile, splat(k.ties)));
    bell = keep_where((vec_abs(u) < 9) & (value != k.atom), bell * (precision / 2));
    store_first(score + i, n - i, k.tau - under);
    store_first(height + i, n - i, bell);
    store_first(slope + i, n - i, bell * u * precision);
  }
}

const tl_convolution_kernels KERNELS(convolution) = {
    .gaussian = {gaussian_scores, gaussian_along},
    .logistic = {logistic_scores, logistic_along},
    .parabolic = {parabolic_scores, parabolic_along},
    .triangular = {triangular_scores, triangular_along},
    .normal_mixture = normal_mixture,
    .cauchy_mixture = cauchy_mixture,
    .quantile_scores = quantile_scores};
