#define _DEFAULT_SOURCE /* madvise */
#include "base/context.h"

#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

enum { CACHE_LINE = 64, PAGE = 4096, LARGE = 4 << 20 };

/* Small arrays are cut from chunks, except where a sanitizer should see each one's ends. */
#ifdef __SANITIZE_ADDRESS__
enum { CHUNK = 0 };
#else
enum { CHUNK = 96 << 10 };
#endif

/* Stands before each array, and holds the context's state from before it. */
struct tl_allocation {
  tl_allocation *older;
  char *spare, *spare_end;
  bool from_malloc;
};

static char *align_up(void *address, size_t alignment) {
  return (char *)address + (-(uintptr_t)address & (alignment - 1));
}

tl_status tl_run(tl_context *context, tl_job job, void *data) {
  jmp_buf here;
  jmp_buf *const outer = context->exit;
  const tl_mark mark = tl_mark_now(context);
  context->exit = &here;
  if (setjmp(here) == 0) context->exit_status = job(context, data);
  context->exit = outer;
  tl_release(context, mark);
  return context->exit_status;
}

void tl_escape(tl_context *context, tl_status status) {
  context->exit_status = status;
  longjmp(*context->exit, 1);
}

void tl_progress(tl_context *context, double share) {
  const tl_monitor *monitor = &context->monitor;
  if (monitor->should_stop && monitor->should_stop(monitor->data, share))
    tl_escape(context, TL_INTERRUPTED);
}

void tl_poll(tl_context *context) { tl_progress(context, -1); }

void *tl_allocate(tl_context *context, size_t count, size_t size) {
  const size_t overhead = sizeof(tl_allocation) + CACHE_LINE;
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX - overhead)
    tl_escape(context, TL_NO_MEMORY);
  const size_t needed = (bytes + overhead) & ~(sizeof(double) - 1);
  const bool fits = context->spare && needed <= (size_t)(context->spare_end - context->spare);
  const size_t taken = !fits && 3 * needed < CHUNK ? CHUNK : needed;
  tl_allocation *block = fits ? (void *)context->spare : malloc(taken);
  if (!block) tl_escape(context, TL_NO_MEMORY);
  *block = (tl_allocation){context->newest, context->spare, context->spare_end, !fits};
  context->newest = block;
  if (fits || taken > needed) context->spare = (char *)block + needed;
  if (taken > needed) context->spare_end = (char *)block + taken;
  tl_advise_large(block + 1, bytes);
  return align_up(block + 1, CACHE_LINE);
}

void *tl_allocate_zeros(tl_context *context, size_t count, size_t size) {
  return memset(tl_allocate(context, count, size), 0, count * size);
}

void *tl_grow(tl_context *context, const void *old, size_t used, size_t count, size_t size) {
  void *room = tl_allocate(context, count, size);
  return used > 0 ? memcpy(room, old, used * size) : room;
}

void *tl_allocate_copy(tl_context *context, const void *source, size_t count, size_t size) {
  return tl_grow(context, source, count, count, size);
}

void tl_release(tl_context *context, tl_mark mark) {
  while (context->newest != mark) {
    tl_allocation *block = context->newest;
    context->newest = block->older;
    context->spare = block->spare;
    context->spare_end = block->spare_end;
    if (block->from_malloc) free(block);
  }
}

/* First touches of small pages cost more than a pass over the data that fills them. */
void tl_advise_large(void *memory, size_t bytes) {
  if (bytes < LARGE) return;
#ifdef MADV_HUGEPAGE
  madvise(align_up(memory, PAGE), bytes - PAGE, MADV_HUGEPAGE);
#else
  (void)memory;
#endif
}
