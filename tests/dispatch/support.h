#pragma once

#include <deque>
#include <string>
#include <vector>

#include "dispatch/sources/feeders.h"
#include "dispatch/streams/source.h"
#include "gtest/gtest.h"

namespace tickgate::dispatch {

// Keeps tasks, however late they are due, until it is told to run them.
struct ManualTasks final : Executor {
  void PostAt(int64_t /*due_ns*/, Task task) override { waiting.push_back(std::move(task)); }
  bool RunOne() {
    if (waiting.empty()) return false;
    Task task = std::move(waiting.front());
    waiting.pop_front();
    task();
    return true;
  }

  std::deque<Task> waiting;
};

// A tick topic of three partitions, an option topic of two and a signal topic of one.
class DispatchTest : public testing::Test {
 protected:
  static constexpr size_t kTicks = 0;
  static constexpr size_t kOptions = 3;
  static constexpr size_t kSignals = 5;
  static constexpr int64_t kPlenty = int64_t{1} << 40;

  explicit DispatchTest(int64_t max_rows = kPlenty)
      : resources_{Budget(kPlenty), Budget(max_rows), Budget(kPlenty), Budget(kPlenty),
                   Budget(kPlenty)} {
    for (const auto& [name, count] :
         {std::pair("market_data.equity.tbbo", 3), std::pair("market_data.options.snaps_1s", 2),
          std::pair("signals.model.features", 1)}) {
      const Partitions added = catalog_.Intern(name, count, market::DefaultSettings(name), {});
      partitions_.insert(partitions_.end(), added.begin(), added.end());
    }
  }

  // The updates that the source gives before its next event, or until it has no more.
  std::string Drain(Source& source) {
    std::vector<ChunkRef> chunks;
    for (int64_t room = kPlenty;
         !source.Take(room, chunks) && (small_.RunOne() || large_.RunOne());) {
    }
    std::string updates;
    for (const ChunkRef& chunk : chunks) updates += chunk->contents().bytes;
    return updates;
  }

  Catalog catalog_{1};
  Partitions partitions_;
  Resources resources_;
  ManualTasks small_;
  ManualTasks large_;
  const Feeders feeders_{small_, large_, nullptr};
};

}  // namespace tickgate::dispatch
