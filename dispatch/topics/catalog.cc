#include "dispatch/topics/catalog.h"

#include "absl/strings/str_cat.h"

namespace tickgate::dispatch {

Partitions Catalog::Intern(const std::string& name, int32_t count,
                           const market::TopicSettings& settings,
                           const market::PayloadLimits& limits) {
  Known& known = topics_[name];
  if (known.topic == nullptr) {
    known.topic = std::make_unique<Topic>(topics_.size() - 1, name, settings, limits);
  }
  for (auto number = static_cast<int32_t>(known.partitions.size()); number < count; ++number) {
    const auto index = static_cast<uint32_t>(partitions_.size());
    known.partitions.push_back(&partitions_.emplace_back(
        Partition{.topic = known.topic.get(),
                  .number = number,
                  .index = index,
                  .lane = known.topic->schema.settings().bulk ? tick_lanes_ : index % tick_lanes_,
                  .key = absl::StrCat(name, "/", number)}));
  }
  return {known.partitions.begin(), known.partitions.begin() + count};
}

}  // namespace tickgate::dispatch
