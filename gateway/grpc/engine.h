// All use of gRPC's experimental EventEngine interface. It serves to keep small jobs on the thread
// that begins them, because waking another costs more than they do.
#pragma once

namespace tickgate::gateway {

// Has the servers that are built from now on use sockets of ours, which `threads` threads watch.
// gRPC's own hand each ping of a client through three threads. Only the first call counts.
void InstallEngine(int threads);

// A write to a socket with room is over before StartWrite returns, yet gRPC wakes a thread of its
// pool to say so. While one of these lives, what its thread hands to that pool is kept instead,
// and the destructor runs it. So hold no lock when it ends.
class InlineCompletions {
 public:
  // Whether the calling thread has one, or is running what it kept.
  static bool active();

  InlineCompletions();
  ~InlineCompletions();
  InlineCompletions(const InlineCompletions&) = delete;
  InlineCompletions& operator=(const InlineCompletions&) = delete;

 private:
  const bool outermost_;
};

}  // namespace tickgate::gateway
