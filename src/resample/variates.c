#include "resample/variates.h"
#include "base/random.h"
#include "kernel/variate.h"

#include <math.h>
#include <string.h>

/* Uniforms fetched at a time. Never more are fetched than are sure to be used. */
enum { CHUNK = 1024 };

void tl_own_uniforms(void *random, int count, double *out) {
  tl_random local = *(tl_random *)random;
  for (int i = 0; i < count; i++) out[i] = tl_random_uniform(&local);
  *(tl_random *)random = local;
}

/* Exponentials: algorithm SA of Ahrens and Dieter (1972). A uniform is 2^-(k + 1) (1 + f), and the
 * variate is k log 2 plus either f or log 2 times the least of some further uniforms, whose number
 * f decides. Those choices defeat branch prediction, so a kernel works them out for every
 * uniform, and the variates are then picked from these. */

static const long double LOG_2 = 0.693147180559945309417232121458L;
enum { TERMS = 16, MAX_HALVINGS = 64 };

typedef struct {
  double series[TERMS];           /* partial sums of (log 2)^j / j! */
  double multiples[MAX_HALVINGS]; /* of log 2, by repeated addition */
} exponential_tables;

static exponential_tables new_tables(void) {
  exponential_tables tables = {.series = {(double)LOG_2}};
  long double term = LOG_2, sum = term;
  for (int j = 1; j < TERMS - 1; j++) {
    term *= LOG_2 / (j + 1);
    tables.series[j] = (double)(sum += term);
  }
  tables.series[TERMS - 1] = 1;
  for (int k = 1; k < MAX_HALVINGS; k++)
    tables.multiples[k] = tables.multiples[k - 1] + (double)LOG_2;
  return tables;
}

static inline int halvings(double u) {
  uint64_t bits;
  memcpy(&bits, &u, sizeof bits);
  return (TL_EXPONENT_OF_ONE - 1 - (int)((bits - 1) >> TL_MANTISSA_BITS)) & (MAX_HALVINGS - 1);
}

/* Completes a variate whose f is in `rest`, if `available` uniforms are enough. Gives their use. */
static int64_t finish_unusual(const double *series, const double *u, int64_t available,
                              double *rest) {
  int terms = TL_USUAL_UNIFORMS;
  while (*rest > series[terms - 1]) terms++;
  double least = 1;
  for (int k = 1; k <= terms && k < available; k++) least = fmin(least, u[k]);
  *rest = least * series[0];
  return terms + 1;
}

static void draw_exponentials(const tl_context *context, tl_uniforms source, int count,
                              double *out) {
  const exponential_tables tables = new_tables();
  double u[CHUNK + TL_USUAL_UNIFORMS] = {0}, rest[CHUNK];
  int64_t taken[CHUNK];
  for (int done = 0, held = 0; done < count;) {
    const int fresh = tl_min(CHUNK - held, count - done), end = held + fresh;
    source.fill(source.state, fresh, u + held);
    tl_variate(context)->exponentials(end, tables.series, u, taken, rest);
    int64_t at = 0;
    for (int64_t step; at < end; at += step) {
      step = taken[at];
      if (step == 0) step = finish_unusual(tables.series, u + at, end - at, rest + at);
      if (at + step > end) break;
      out[done++] = tables.multiples[halvings(u[at])] + rest[at];
    }
    held = end - (int)at;
    memmove(u, u + at, (size_t)held * sizeof *u);
  }
}

static void draw_mammen(tl_uniforms source, int count, double *out) {
  const double root = sqrt(5), points[] = {(1 - root) / 2, (1 + root) / 2};
  const double chance_of_first = (root + 1) / (2 * root);
  source.fill(source.state, count, out);
  for (int i = 0; i < count; i++) out[i] = points[out[i] > chance_of_first];
}

/* Samples, by rejection: a try takes 16 bits from each of one or two uniforms, keeps as many of
 * the low ones as the bound needs, and counts if it falls below the bound. */

static int bits_below(int bound) { return bound > 1 ? 32 - __builtin_clz((unsigned)bound - 1) : 0; }

/* `count` numbers below a bound that falls by `shrink` after each, and keeps its width in bits. */
static void draw_below(tl_uniforms source, int bound, int shrink, int count, double *out) {
  const int bits = bits_below(bound), width = bits / 16 + 1;
  const uint32_t low_bits = (UINT32_C(1) << bits) - 1;
  double u[CHUNK];
  for (int done = 0; done < count;) {
    const int tries = tl_min(CHUNK / width, count - done);
    source.fill(source.state, tries * width, u);
    for (int k = 0; k < tries * width; k += width) {
      const uint32_t high = width > 1 ? (uint32_t)(int)(u[k] * 65536) << 16 : 0;
      const int value = (int)((high | (uint32_t)(int)(u[k + width - 1] * 65536)) & low_bits);
      out[done] = value;
      done += value < bound - shrink * done;
    }
  }
}

static void draw_positions(const tl_scheme *scheme, tl_uniforms source, int shrink, double *out) {
  if (scheme->rounding) {
    source.fill(source.state, scheme->size, out);
    for (int i = 0; i < scheme->size; i++) out[i] = floor(out[i] * (scheme->units - shrink * i));
    return;
  }
  for (int done = 0, count; done < scheme->size; done += count) {
    const int bound = scheme->units - shrink * done;
    count = scheme->size - done;
    if (shrink && bound > 1) count = tl_min(count, bound - (1 << (bits_below(bound) - 1)));
    draw_below(source, bound, shrink, count, out + done);
  }
}

static void draw_with_replacement(const tl_scheme *scheme, tl_uniforms source, double *out) {
  draw_positions(scheme, source, 0, out);
  for (int i = 0; i < scheme->size; i++) out[i]++;
}

static void draw_without_replacement(const tl_scheme *scheme, tl_uniforms source, int *pool,
                                     double *out) {
  draw_positions(scheme, source, 1, out);
  for (int i = 0; i < scheme->units; i++) pool[i] = i + 1;
  for (int i = 0; i < scheme->size; i++) {
    const int position = (int)out[i];
    out[i] = pool[position];
    pool[position] = pool[scheme->units - 1 - i];
  }
}

void tl_scheme_draw(const tl_context *context, const tl_scheme *scheme, tl_uniforms source,
                    int *spare, double *out) {
  switch (scheme->kind) {
  case TL_DRAW_UNIFORM:
    source.fill(source.state, scheme->size, out);
    break;
  case TL_DRAW_EXPONENTIAL:
    draw_exponentials(context, source, scheme->size, out);
    break;
  case TL_DRAW_MAMMEN:
    draw_mammen(source, scheme->size, out);
    break;
  case TL_DRAW_WITH_REPLACEMENT:
    draw_with_replacement(scheme, source, out);
    break;
  case TL_DRAW_WITHOUT_REPLACEMENT:
    draw_without_replacement(scheme, source, spare, out);
    break;
  }
}
