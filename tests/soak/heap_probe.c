// Preloaded into a gateway. Twice a second it writes the bytes that malloc has handed out and not
// had back to the file $HEAP_PROBE_FILE, as one native 64-bit integer.
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static void* Report(void* path) {
  const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  for (;; usleep(500000)) {
    const struct mallinfo info = mallinfo();  // The toolchain's glibc predates mallinfo2.
    const uint64_t bytes = (uint64_t)(unsigned)info.uordblks + (unsigned)info.hblkhd;
    if (pwrite(file, &bytes, sizeof bytes, 0) < 0) return NULL;
  }
}

__attribute__((constructor)) static void Start(void) {
  // The thread inherits this mask, so that it takes no signal that the gateway waits for.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  pthread_create(&thread, NULL, Report, getenv("HEAP_PROBE_FILE"));
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}
