#include "driver/variates.h"
#include "base/random.h"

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
 * f decides. Those choices defeat branch prediction, so they are made by arithmetic. */

static const double LOG_2 = 0.693147180559945309417232121458;
enum { TERMS = 16, USUAL_TERMS = 3, MAX_HALVINGS = 64, MANTISSA_BITS = 52, EXPONENT_OF_ONE = 1023 };

typedef struct {
  double series[TERMS];           /* partial sums of (log 2)^j / j! */
  double multiples[MAX_HALVINGS]; /* of log 2, by repeated addition */
} exponential_tables;

static exponential_tables new_tables(void) {
  exponential_tables tables = {.series = {LOG_2}};
  long double term = 0.693147180559945309417232121458L, sum = term;
  for (int j = 1; j < TERMS - 1; j++) {
    term *= 0.693147180559945309417232121458L / (j + 1);
    tables.series[j] = (double)(sum += term);
  }
  tables.series[TERMS - 1] = 1;
  for (int k = 1; k < MAX_HALVINGS; k++) tables.multiples[k] = tables.multiples[k - 1] + LOG_2;
  return tables;
}

/* Gives f in (0, 1], and k. */
static inline double split_uniform(double u, int *halvings) {
  uint64_t bits;
  memcpy(&bits, &u, sizeof bits);
  const int shift = EXPONENT_OF_ONE - (int)((bits - 1) >> MANTISSA_BITS);
  bits += (uint64_t)shift << MANTISSA_BITS;
  memcpy(&u, &bits, sizeof bits);
  *halvings = (shift - 1) & (MAX_HALVINGS - 1);
  return u - 1;
}

/* How many uniforms a variate takes in all, if it starts with `u`. */
static inline int uniforms_taken(const double *series, double u) {
  int halvings;
  const double f = split_uniform(u, &halvings);
  int terms = (f > series[0]) + (f > series[1]) + (f > series[2]);
  if (f > series[USUAL_TERMS - 1])
    while (f > series[terms]) terms++;
  return 1 + terms + (f > series[0]);
}

static inline double lesser(double a, double b) { return a < b ? a : b; }

/* Reads up to u[USUAL_TERMS], whatever `taken` is. */
static inline double exponential_from(const exponential_tables *tables, const double *u,
                                      int taken) {
  int halvings;
  double choices[USUAL_TERMS + 2];
  choices[1] = split_uniform(u[0], &halvings);
  double least = lesser(u[1], u[2]);
  choices[3] = least * LOG_2;
  least = lesser(least, u[3]);
  for (int k = USUAL_TERMS + 1; k < taken; k++) least = lesser(least, u[k]);
  choices[4] = least * LOG_2;
  return tables->multiples[halvings] + choices[tl_min(taken, USUAL_TERMS + 1)];
}

static void draw_exponentials(tl_uniforms source, int count, double *out) {
  const exponential_tables tables = new_tables();
  double u[CHUNK + USUAL_TERMS] = {0};
  int taken[CHUNK];
  for (int done = 0, held = 0; done < count;) {
    const int fresh = tl_min(CHUNK - held, count - done), end = held + fresh;
    source.fill(source.state, fresh, u + held);
    for (int i = 0; i < end; i++) taken[i] = uniforms_taken(tables.series, u[i]);
    int at = 0;
    for (; at < end && at + taken[at] <= end; at += taken[at])
      out[done++] = exponential_from(&tables, u + at, taken[at]);
    held = end - at;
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

void tl_scheme_draw(const tl_scheme *scheme, tl_uniforms source, int *spare, double *out) {
  switch (scheme->kind) {
  case TL_DRAW_UNIFORM:
    source.fill(source.state, scheme->size, out);
    break;
  case TL_DRAW_EXPONENTIAL:
    draw_exponentials(source, scheme->size, out);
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
