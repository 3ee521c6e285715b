/* Running the core under R: interrupts, progress, and freeing memory on every way out. */
#define _POSIX_C_SOURCE 200809L /* clock_gettime */
#include "base/pool.h"
#include "bridge/bridge.h"
#include "kernel/dispatch.h"

#include <R_ext/Utils.h>
#include <time.h>

/* In seconds. An R front end may do much of its own work in each check for an interrupt. */
static const double BETWEEN_CHECKS = 0.005, BEFORE_REPORTS = 2, BETWEEN_REPORTS = 1;

/* What the session keeps from the garbage collector. */
enum { HELD_JUMP, HELD_RESULT, HELD_COUNT };

typedef struct {
  tl_context context;
  tl_pool pool;
  SEXP (*body)(tl_context *context, SEXP args);
  SEXP args, report, held;
  bool jump_parked;
  double progress;
  double next_check, next_report;
} session;

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static SEXP check_in(void *data) {
  session *run = data;
  R_CheckUserInterrupt();
  if (run->report == R_NilValue || seconds() < run->next_report) return R_NilValue;
  run->next_report = seconds() + BETWEEN_REPORTS;
  SEXP share = PROTECT(Rf_ScalarReal(run->progress));
  SEXP call = PROTECT(Rf_lang2(run->report, share));
  Rf_eval(call, R_BaseEnv);
  UNPROTECT(2);
  return R_NilValue;
}

static void park_jump(void *back, Rboolean jumping) {
  if (jumping) longjmp(*(jmp_buf *)back, 1);
}

/* R must not jump over running threads, so its jump is parked until the core has unwound. */
static bool should_stop(void *data, double progress) {
  session *run = data;
  jmp_buf back;
  if (run->jump_parked) return true;
  if (progress >= 0) run->progress = progress;
  if (seconds() < run->next_check) return false;
  run->next_check = seconds() + BETWEEN_CHECKS;
  if (setjmp(back) == 0)
    R_UnwindProtect(check_in, run, park_jump, &back, VECTOR_ELT(run->held, HELD_JUMP));
  else
    run->jump_parked = true;
  return run->jump_parked;
}

static tl_status call_body(tl_context *context, void *data) {
  session *run = data;
  SET_VECTOR_ELT(run->held, HELD_RESULT, run->body(context, run->args));
  return TL_OK;
}

static SEXP run_body(void *data) {
  session *run = data;
  const tl_status status = tl_run(&run->context, call_body, run);
  if (status != TL_OK) r_finish(r_result(&run->context, (const char *[]){"status", ""}), status);
  return R_NilValue;
}

static void free_context(void *data) {
  session *run = data;
  tl_pool_end(&run->pool);
  tl_release(&run->context, NULL);
}

static void end_progress(const session *run) {
  SEXP call = PROTECT(Rf_lang2(run->report, R_NilValue));
  Rf_eval(call, R_BaseEnv);
  UNPROTECT(1);
}

SEXP r_with_context(SEXP (*body)(tl_context *context, SEXP args), SEXP args, SEXP runtime) {
  const double started = seconds(), first_report = started + BEFORE_REPORTS;
  session run = {.body = body,
                 .args = args,
                 .report = r_field(runtime, "progress"),
                 .progress = -1,
                 .next_check = started + BETWEEN_CHECKS,
                 .next_report = first_report};
  run.context.threads = tl_max(1, r_integer(runtime, "threads"));
  run.context.isa = (tl_isa)tl_min(r_integer(runtime, "isa"), (int)tl_widest_isa());
  run.context.pool = &run.pool;
  run.context.monitor = (tl_monitor){should_stop, &run};
  run.held = PROTECT(Rf_allocVector(VECSXP, HELD_COUNT));
  SET_VECTOR_ELT(run.held, HELD_JUMP, R_MakeUnwindCont());

  R_ExecWithCleanup(run_body, &run, free_context, &run);
  if (run.jump_parked) R_ContinueUnwind(VECTOR_ELT(run.held, HELD_JUMP));
  if (run.next_report != first_report) end_progress(&run);
  UNPROTECT(1);
  return VECTOR_ELT(run.held, HELD_RESULT);
}

SEXP r_result(tl_context *context, const char **names) {
  const session *run = context->monitor.data;
  return SET_VECTOR_ELT(run->held, HELD_RESULT, Rf_mkNamed(VECSXP, names));
}
