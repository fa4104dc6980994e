#pragma once

namespace tickgate::gateway {

// A write to a socket with room is over before StartWrite returns, yet gRPC wakes a thread of its
// pool to say so, which costs as much as the write. While one of these lives, what its thread hands
// to that pool is kept instead, and the destructor runs it. So hold no lock when it ends.
class InlineCompletions {
 public:
  // Puts an engine that knows of this class in front of gRPC's. Call it before building a server.
  static void Install();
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
