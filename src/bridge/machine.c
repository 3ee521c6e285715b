/* What the processor offers. */
#define _DEFAULT_SOURCE /* _SC_NPROCESSORS_ONLN */
#include "bridge/bridge.h"
#include "kernel/dispatch.h"

#include <stdlib.h>
#include <unistd.h>

static int core_count(void) {
#ifdef _SC_NPROCESSORS_ONLN
  return (int)sysconf(_SC_NPROCESSORS_ONLN);
#else
  const char *count = getenv("NUMBER_OF_PROCESSORS");
  return count ? (int)strtol(count, NULL, 10) : 1;
#endif
}

static SEXP machine(tl_context *context, SEXP args) {
  (void)args;
  SEXP result = R_RESULT(context, "cores", "isa");
  r_set(result, "cores", Rf_ScalarInteger(core_count()));
  r_set(result, "isa", Rf_ScalarInteger((int)context->isa));
  return r_finish(result, TL_OK);
}

SEXP ffi_machine(SEXP args, SEXP runtime) { return r_with_context(machine, args, runtime); }
