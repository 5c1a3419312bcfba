/* Runs an exported task on its own model, with no operating system but for the call that exits. A trace of the
 * instructions between the calls of mark() gives the cost of a step. */
#include "exported/task.c"

__attribute__((noinline)) void mark(void) { __asm__ volatile(""); }

static int run(void) {
  static task_state state;
  real x[NX], y[NY], u[NU];
  int status = 0;
  task_reset(&state);
  memcpy(x, path_x[0], sizeof x);
  for (int t = 0; t < STEPS * STRIDE + 20 && status == 0; ++t) {
    for (int s = 0; s < NY; ++s) y[s] = x[measured[s]] / unit[s];
    mark();
    status = task_step(&state, y, u);
    mark();
    advance(x, state.sent[DELAY]);
  }
  return status;
}

void _start(void) {
  const int result = run();
  register int status __asm__("r0") = result;
  register int call __asm__("r7") = 1;
  __asm__ volatile("svc 0" : : "r"(status), "r"(call));
}
