#include "gateway/threads/threads.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

namespace tickgate::gateway {

void SetUpThread(const std::string& name, int nice) {
  pthread_setname_np(pthread_self(), name.substr(0, 15).c_str());
  if (nice == 0) return;
  // On Linux a priority belongs to one thread.
  const auto thread = static_cast<id_t>(gettid());
  setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, getpid()) + nice);
}

TaskQueue::TaskQueue(const std::string& name, int threads) {
  for (int i = 0; i < threads; ++i) {
    threads_.emplace_back([this, own_name = name + "-" + std::to_string(i)] {
      SetUpThread(own_name);
      Run();
    });
  }
}

bool TaskQueue::Later(const Entry& a, const Entry& b) {
  return std::tie(a.due_ns, a.order) > std::tie(b.due_ns, b.order);
}

void TaskQueue::Post(Task task, int64_t due_ns) {
  std::unique_lock lock(mutex_);
  if (stopping_) return;
  // Whoever takes an earlier task passes the word on.
  const bool earliest = heap_.empty() || due_ns < heap_.front().due_ns;
  heap_.push_back({due_ns, ++posted_, std::move(task)});
  std::ranges::push_heap(heap_, Later);
  lock.unlock();
  if (earliest) changed_.notify_one();
}

void TaskQueue::Run() {
  using Clock = std::chrono::steady_clock;
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (heap_.empty()) {
      changed_.wait(lock);
      continue;
    }
    const Clock::time_point due{std::chrono::nanoseconds(heap_.front().due_ns)};
    if (due > Clock::now()) {
      changed_.wait_until(lock, due);
      continue;
    }
    std::ranges::pop_heap(heap_, Later);
    Task task = std::move(heap_.back().task);
    heap_.pop_back();
    const bool more = !heap_.empty();
    lock.unlock();
    if (more) changed_.notify_one();
    task();
    task = nullptr;
    lock.lock();
  }
}

void TaskQueue::Stop() {
  std::vector<Entry> dropped;
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    dropped.swap(heap_);
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) {
    if (thread.joinable()) thread.join();
  }
}

void Loop::Start(std::string name, std::function<absl::Duration()> step) {
  thread_ = std::thread([this, name = std::move(name), step = std::move(step)] {
    SetUpThread(name);
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      poked_ = false;
      lock.unlock();
      const absl::Duration pause = step();
      lock.lock();
      changed_.wait_for(lock, absl::ToChronoNanoseconds(pause),
                        [&] { return poked_ || stopping_; });
    }
  });
}

void Loop::Poke() {
  const std::scoped_lock lock(mutex_);
  poked_ = true;
  changed_.notify_one();
}

void Loop::RequestStop() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_one();
}

void Loop::Stop() {
  RequestStop();
  if (thread_.joinable()) thread_.join();
}

}  // namespace tickgate::gateway
