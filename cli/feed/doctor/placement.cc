#include "cli/feed/doctor/placement.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <span>

#include "kafka/partitioner.h"

namespace tickgate::cli::doctor {
namespace {

using Cause = Misplacement::Cause;

// A key on a partition other than its own.
struct Stray {
  const std::string* key;
  int32_t partition;
  int64_t first_time_ns;
};

// A producer's way of placing keys: a hash, over a number of partitions.
struct Theory {
  bool crc32 = false;
  int32_t partitions = 0;

  bool Explains(const Stray& stray) const {
    return stray.partition ==
           (crc32 ? kafka::Crc32Partition : kafka::Murmur2Partition)(*stray.key, partitions);
  }
};

// For each partition count, the earliest record on the partitions that were added since.
std::vector<int64_t> EarliestFrom(const Placements& keys, int32_t partitions) {
  std::vector<int64_t> earliest(partitions + 1, std::numeric_limits<int64_t>::max());
  for (const auto& [key, placements] : keys) {
    for (const auto& [partition, placement] : placements) {
      earliest.at(partition) = std::min(earliest.at(partition), placement.first_time_ns);
    }
  }
  for (int32_t i = partitions - 1; i >= 0; --i)
    earliest[i] = std::min(earliest[i], earliest[i + 1]);
  return earliest;
}

// The theory that explains the most, unless chance would explain as much. Of equals it takes the
// likelier: librdkafka's default, then a round former count, then a larger one.
std::optional<Theory> BestTheory(std::span<const Stray> strays, int32_t partitions,
                                 const std::vector<int64_t>& earliest_from) {
  constexpr size_t kEnoughStrays = 500;
  strays = strays.first(std::min(strays.size(), kEnoughStrays));
  std::vector<Theory> theories = {{true, partitions}};
  for (const bool crc32 : {false, true}) {
    for (const bool round : {true, false}) {
      for (int32_t former = partitions - 1; former >= 1; --former) {
        if ((former % 10 == 0) == round) theories.push_back({crc32, former});
      }
    }
  }
  std::optional<Theory> best;
  size_t most = 0;
  for (const Theory& theory : theories) {
    size_t explained = 0;
    bool predates_growth = false;
    for (const Stray& stray : strays) {
      if (!theory.Explains(stray)) continue;
      ++explained;
      predates_growth |= stray.first_time_ns <= earliest_from[theory.partitions];
    }
    if (explained > most && predates_growth) {
      best = theory;
      most = explained;
    }
  }
  const bool beats_chance = most > 1 && most * 3 >= strays.size() &&
                            most * static_cast<size_t>(partitions) > 2 * strays.size();
  return most == strays.size() || beats_chance ? best : std::nullopt;
}

}  // namespace

std::vector<Misplacement> ExplainPlacements(const Placements& keys, int32_t partitions) {
  std::vector<Stray> strays;
  for (const auto& [key, placements] : keys) {
    const int32_t own = kafka::Murmur2Partition(key, partitions);
    for (const auto& [partition, placement] : placements) {
      if (partition != own) strays.push_back({&key, partition, placement.first_time_ns});
    }
  }
  std::vector<Misplacement> found;
  const auto report = [&](Cause cause, int32_t former, std::span<const Stray> explained) {
    auto same = std::ranges::find_if(found, [&](const Misplacement& other) {
      return other.cause == cause && other.former_partitions == former;
    });
    Misplacement& into = same != found.end() ? *same : found.emplace_back(cause, former);
    for (const Stray& stray : explained) into.keys.push_back(*stray.key);
  };
  // Moves the strays that `matches` out of the list.
  const auto take = [&strays](auto matches) {
    const auto rest = std::ranges::stable_partition(strays, matches);
    std::vector<Stray> taken(strays.begin(), rest.begin());
    strays.erase(strays.begin(), rest.begin());
    return taken;
  };

  // Two hashes over two counts reach four partitions. A key on more is not being hashed.
  std::vector<Stray> unexplained =
      take([&](const Stray& stray) { return keys.at(*stray.key).size() > 4; });
  const std::vector<int64_t> earliest_from = EarliestFrom(keys, partitions);
  while (const std::optional<Theory> theory = BestTheory(strays, partitions, earliest_from)) {
    const auto explained = take([&](const Stray& stray) { return theory->Explains(stray); });
    if (theory->crc32) report(Cause::kCrc32, 0, explained);
    if (theory->partitions != partitions) report(Cause::kResized, theory->partitions, explained);
  }
  unexplained.insert(unexplained.end(), strays.begin(), strays.end());
  if (!unexplained.empty()) report(Cause::kOther, 0, unexplained);

  for (Misplacement& misplacement : found) {
    std::vector<std::string>& names = misplacement.keys;
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    std::ranges::stable_partition(names, [&](const auto& key) { return keys.at(key).size() > 1; });
  }
  return found;
}

}  // namespace tickgate::cli::doctor
