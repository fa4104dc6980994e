#include "dispatch/streams/outbox.h"

#include <gtest/gtest.h>

#include <memory>
#include <string>

namespace tickgate::dispatch {
namespace {

// Notes in `seen` when it is read.
class Tick final : public Source {
 public:
  explicit Tick(std::string& seen) : seen_(seen) {}
  std::optional<Event> Take(int64_t& /*room*/, std::vector<ChunkRef>& /*out*/) override {
    seen_ += "rows ";
    return event::SnapshotEnd{};
  }
  void Close() override {}
  int64_t backlog_bytes() const override { return 0; }

 private:
  std::string& seen_;
};

TEST(Outbox, ATickThatWaitsMayPickUpLateRecordsSoItIsNotLive) {
  std::string seen;
  Outbox outbox;
  for (int i = 0; i < 2; ++i) {
    outbox.PushRows(std::make_shared<Tick>(seen));
    outbox.Push(event::Live{});
  }
  outbox.PushLate({"the lane is late"});

  int64_t room = 1;
  std::vector<ChunkRef> chunks;
  while (const std::optional<Event> event = outbox.Take(room, chunks)) {
    seen += std::holds_alternative<event::Late>(*event) ? "late " : "live ";
  }
  EXPECT_EQ(seen, "late rows live late rows live late ");
}

}  // namespace
}  // namespace tickgate::dispatch
