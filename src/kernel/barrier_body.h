#include "kernel/barrier.h"
#include "kernel/vector.h"

/* The pairs of LANES rows. A missing pair has zero for its part and for its inverse slack. */
typedef struct {
  vec above, below, to_hi, to_lo, per_hi, per_lo;
} barrier_pairs;

INLINE barrier_pairs barrier_pairs_of(vec above, vec below, vec to_hi, vec to_lo) {
  return (barrier_pairs){above,
                         below,
                         to_hi,
                         to_lo,
                         keep_where(above > 0, 1 / to_hi),
                         keep_where(below > 0, 1 / to_lo)};
}

INLINE barrier_pairs barrier_load(const tl_barrier_rows *state, int i) {
  return barrier_pairs_of(load(state->above + i), load(state->below + i), load(state->to_hi + i),
                          load(state->to_lo + i));
}

INLINE barrier_pairs barrier_move(const tl_barrier_rows *state, int i, tl_steps steps) {
  const vec above = load(state->above + i) + steps.primal * load(state->d_above + i);
  const vec below = load(state->below + i) + steps.primal * load(state->d_below + i);
  const vec shift = steps.dual * load(state->d_dual + i);
  const vec to_hi = load(state->to_hi + i) - keep_where(above > 0, shift);
  const vec to_lo = load(state->to_lo + i) + keep_where(below > 0, shift);
  store(state->above + i, above);
  store(state->below + i, below);
  store(state->to_hi + i, to_hi);
  store(state->to_lo + i, to_lo);
  store(state->dual + i, load(state->dual + i) + shift);
  store(state->residual + i, load(state->residual + i) - steps.primal * load(state->d_fit + i));
  return barrier_pairs_of(above, below, to_hi, to_lo);
}

INLINE void barrier_raise(double *largest, vec v) {
  *largest = lane_max(vec_max(v, splat(*largest)));
}

KERNEL void barrier_advance(const tl_barrier_rows *shared, tl_range rows,
                            const tl_barrier_plan *plan, double *rhs, tl_barrier_sums *sums) {
  const tl_barrier_rows state = *shared;
  const tl_steps steps = plan->steps;
  const vec zero = splat(0), cap = splat(plan->cost_cap), per_target = splat(1 / plan->target);
  vec products = zero, gap = zero, cost = zero, violation = zero;
  for (int k = 0; k < rows.count; k += LANES) {
    const int i = rows.from + k;
    const barrier_pairs pair = barrier_move(&state, i, steps);
    const vec r = load(state.residual + i), dual = load(state.dual + i);
    const vec give = pair.above * pair.per_hi + pair.below * pair.per_lo;
    const vec weight = choose(give > 0, 1 / give, pair.to_hi * pair.to_hi * per_target);
    store(state.weight + i, weight);
    store(rhs + k, dual + weight * r);

    const mask is_allowed = ((r > 0) & (pair.above > 0)) | ((r < 0) & (pair.below > 0));
    const vec own_gap = keep_where(is_allowed, choose(r > 0, pair.to_hi, -pair.to_lo) * r);
    products += pair.above * pair.to_hi + pair.below * pair.to_lo;
    gap += own_gap;
    cost += keep_where(is_allowed, vec_min(vec_abs(dual * r + own_gap), cap));
    violation = vec_max(violation, keep_where(~is_allowed & (weight > 0), vec_abs(r)));
  }
  sums->products += lane_sum(products);
  sums->gap += lane_sum(gap);
  sums->cost += lane_sum(cost);
  barrier_raise(&sums->violation, violation);
}

KERNEL void barrier_predict(const tl_barrier_rows *shared, tl_range rows, double *rhs,
                            double *centring, tl_barrier_sums *sums) {
  const tl_barrier_rows state = *shared;
  vec by_primal = {0}, by_dual = {0}, by_both = {0}, primal = {0}, dual = {0};
  for (int k = 0; k < rows.count; k += LANES) {
    const int i = rows.from + k;
    const barrier_pairs pair = barrier_load(&state, i);
    const vec weight = load(state.weight + i);
    const vec d_dual = weight * (load(state.residual + i) - load(state.d_fit + i));
    const vec used_hi = d_dual * pair.per_hi, used_lo = -d_dual * pair.per_lo;
    const vec d_above = pair.above * (used_hi - 1), d_below = pair.below * (used_lo - 1);
    store(state.d_dual + i, d_dual);
    store(rhs + k, weight * (d_below * used_lo - d_above * used_hi));
    store(centring + k, weight * (pair.per_lo - pair.per_hi));

    by_primal += d_above * pair.to_hi + d_below * pair.to_lo;
    by_dual += (pair.below - pair.above) * d_dual;
    by_both += (d_below - d_above) * d_dual;
    primal = vec_max(primal, 1 - vec_min(used_hi, used_lo));
    dual = vec_max(dual, vec_max(used_hi, used_lo));
  }
  sums->by_primal += lane_sum(by_primal);
  sums->by_dual += lane_sum(by_dual);
  sums->by_both += lane_sum(by_both);
  barrier_raise(&sums->crowding.primal, primal);
  barrier_raise(&sums->crowding.dual, dual);
}

KERNEL void barrier_correct(const tl_barrier_rows *shared, tl_range rows, double target,
                            tl_barrier_sums *sums) {
  const tl_barrier_rows state = *shared;
  vec primal = {0}, dual = {0};
  for (int i = rows.from; i < rows.from + rows.count; i += LANES) {
    const barrier_pairs pair = barrier_load(&state, i);
    const vec predicted = load(state.d_dual + i);
    const vec was_hi = predicted * pair.per_hi, was_lo = -predicted * pair.per_lo;
    const vec aim_above = target * pair.per_hi + pair.above * (was_hi - 1) * was_hi;
    const vec aim_below = target * pair.per_lo + pair.below * (was_lo - 1) * was_lo;
    const vec left = load(state.residual + i) - load(state.d_fit + i);
    const vec d_dual = load(state.weight + i) * (left - aim_above + aim_below);
    const vec used_hi = d_dual * pair.per_hi, used_lo = -d_dual * pair.per_lo;
    const vec d_above = aim_above + pair.above * (used_hi - 1);
    const vec d_below = aim_below + pair.below * (used_lo - 1);
    store(state.d_dual + i, d_dual);
    store(state.d_above + i, d_above);
    store(state.d_below + i, d_below);

    /* A missing pair gives 0 / 0, which vec_max() passes over. */
    primal = vec_max(-d_above / pair.above, vec_max(-d_below / pair.below, primal));
    dual = vec_max(dual, vec_max(used_hi, used_lo));
  }
  barrier_raise(&sums->crowding.primal, primal);
  barrier_raise(&sums->crowding.dual, dual);
}

const tl_barrier_kernels KERNELS(barrier) = {
    .advance = barrier_advance, .predict = barrier_predict, .correct = barrier_correct};
