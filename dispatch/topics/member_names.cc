#include "dispatch/topics/member_names.h"

#include <algorithm>

#include "base/clock.h"
#include "base/wire.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {
namespace {

constexpr int64_t kPauseNs = 10 * kMillisecond;
constexpr int64_t kBytesPerPause = 4'096;       // A large record counts as several.
constexpr int64_t kBurstNs = 4'000 * kPauseNs;  // What a quiet spell can save up.
constexpr size_t kMaxNameBytes = 256;

}  // namespace

void MemberNames::Sample(const market::Schema& schema, const market::Input& input, int64_t now_ns) {
  // Two threads may overwrite each other's step, which only makes the sample a little larger.
  const int64_t pause_ns = kPauseNs * (1 + (std::ssize(input.payload) / kBytesPerPause));
  due_ns_ = std::max(due_ns_.load(), now_ns - kBurstNs) + pause_ns;
  thread_local market::Encoder encoder;
  std::string typed;
  encoder.AppendTyped(schema, input, typed);
  WireReader reader(FirstContents(typed));
  const MutexLock lock(mutex_);
  for (WireField field; reader.Next(field) && names_.size() < kMaxNames;) {
    if (field.number != v1::Update::kFieldsFieldNumber) continue;
    const std::string_view name = ReadMapEntry(field.bytes).key;
    if (name.size() <= kMaxNameBytes) names_.emplace(name);
  }
}

std::vector<std::string> MemberNames::All() const {
  const MutexLock lock(mutex_);
  return {names_.begin(), names_.end()};
}

}  // namespace tickgate::dispatch
