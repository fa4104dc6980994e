// The gateway's kinds of thread.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"

namespace tickgate::gateway {

// Names the calling thread, and makes it and the threads that it starts yield to others by `nice`.
void SetUpThread(const std::string& name, int nice = 0);

// Runs tasks when they are due, on the monotonic clock. Its users bound how many they post.
// Thread-safe.
class TaskQueue {
 public:
  using Task = absl::AnyInvocable<void()>;

  TaskQueue(const std::string& name, int threads);
  ~TaskQueue() { Stop(); }

  void Post(Task task, int64_t due_ns = 0);
  // Waits for the running tasks. Those that wait, or are posted later, are dropped.
  void Stop();

 private:
  struct Entry {
    int64_t due_ns;
    uint64_t order;
    Task task;
  };
  static bool Later(const Entry& a, const Entry& b);
  void Run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Entry> heap_;
  uint64_t posted_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

// Calls `step` at once, and then again after each pause that it returns. Thread-safe.
class Loop {
 public:
  Loop() = default;
  ~Loop() { Stop(); }

  void Start(std::string name, std::function<absl::Duration()> step);
  // Cuts the current or the next pause short.
  void Poke();
  void RequestStop();
  void Stop();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool poked_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace tickgate::gateway
