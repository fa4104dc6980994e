// The two kinds of thread: those that run tasks, and those that repeat one step.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"
#include "base/clock.h"
#include "base/mutex.h"

namespace tickgate {

// Names the calling thread, and makes it and the threads that it starts yield to others by `nice`.
void SetUpThread(const std::string& name, int nice = 0);

// Runs tasks when they are due, by its own clock, so that a test can supply both the order and the
// time. Its users bound how many they post. Thread-safe.
class Executor : public Clock {
 public:
  using Task = absl::AnyInvocable<void()>;

  // Never runs the task before it returns.
  virtual void PostAt(int64_t due_ns, Task task) = 0;
  // Behind the tasks that are already due.
  void Post(Task task) { PostAt(NowNs(), std::move(task)); }
};

// An Executor with threads of its own, on the monotonic clock.
class TaskQueue final : public Executor {
 public:
  TaskQueue(const std::string& name, int threads, int nice = 0);
  ~TaskQueue() override { Stop(); }

  void PostAt(int64_t due_ns, Task task) override;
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

  Mutex mutex_;
  CondVar changed_;
  std::vector<Entry> heap_ ABSL_GUARDED_BY(mutex_);
  uint64_t posted_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::thread> threads_;
};

// Calls `step` at once, and then again after each pause that it returns. Thread-safe.
class Loop {
 public:
  Loop() = default;
  ~Loop() { Stop(); }

  void Start(std::string name, std::function<absl::Duration()> step, int nice = 0);
  // Cuts the current or the next pause short.
  void Poke();
  void RequestStop();
  void Stop();

 private:
  Mutex mutex_;
  CondVar changed_;
  bool poked_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace tickgate
