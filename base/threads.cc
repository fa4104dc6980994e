#include "base/threads.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace tickgate {

void SetUpThread(const std::string& name, int nice) {
  pthread_setname_np(pthread_self(), name.substr(0, 15).c_str());
  if (nice == 0) return;
  // On Linux a priority belongs to one thread.
  const auto thread = static_cast<id_t>(gettid());
  setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, getpid()) + nice);
}

TaskQueue::TaskQueue(const std::string& name, int threads, int nice) {
  for (int i = 0; i < threads; ++i) {
    threads_.emplace_back([this, nice, own_name = name + "-" + std::to_string(i)] {
      SetUpThread(own_name, nice);
      Run();
    });
  }
}

bool TaskQueue::Later(const Entry& a, const Entry& b) {
  return std::tie(a.due_ns, a.order) > std::tie(b.due_ns, b.order);
}

void TaskQueue::PostAt(int64_t due_ns, Task task) {
  MutexLock lock(mutex_);
  if (stopping_) return;
  // Whoever takes an earlier task passes the word on.
  const bool earliest = heap_.empty() || due_ns < heap_.front().due_ns;
  heap_.push_back({due_ns, ++posted_, std::move(task)});
  std::ranges::push_heap(heap_, Later);
  lock.Unlock();
  if (earliest) changed_.NotifyOne();
}

void TaskQueue::Run() {
  MutexLock lock(mutex_);
  while (!stopping_) {
    if (heap_.empty()) {
      changed_.Wait(mutex_);
      continue;
    }
    if (const int64_t due_ns = heap_.front().due_ns; due_ns > MonotonicNs()) {
      changed_.WaitUntil(mutex_, due_ns);
      continue;
    }
    std::ranges::pop_heap(heap_, Later);
    Task task = std::move(heap_.back().task);
    heap_.pop_back();
    const bool more = !heap_.empty();
    lock.Unlock();
    if (more) changed_.NotifyOne();
    task();
    task = nullptr;
    lock.Lock();
  }
}

void TaskQueue::Stop() {
  std::vector<Entry> dropped;
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
    dropped.swap(heap_);
  }
  changed_.NotifyAll();
  for (std::thread& thread : threads_) {
    if (thread.joinable()) thread.join();
  }
}

void Loop::Start(std::string name, std::function<absl::Duration()> step, int nice) {
  thread_ = std::thread([this, nice, name = std::move(name), step = std::move(step)] {
    SetUpThread(name, nice);
    MutexLock lock(mutex_);
    while (!stopping_) {
      poked_ = false;
      lock.Unlock();
      const absl::Duration pause = std::min(step(), absl::Hours(24 * 365));
      const int64_t due_ns = MonotonicNs() + absl::ToInt64Nanoseconds(pause);
      lock.Lock();
      while (!poked_ && !stopping_ && changed_.WaitUntil(mutex_, due_ns)) {
      }
    }
  });
}

void Loop::Poke() {
  const MutexLock lock(mutex_);
  poked_ = true;
  changed_.NotifyOne();
}

void Loop::RequestStop() {
  const MutexLock lock(mutex_);
  stopping_ = true;
  changed_.NotifyOne();
}

void Loop::Stop() {
  RequestStop();
  if (thread_.joinable()) thread_.join();
}

}  // namespace tickgate
