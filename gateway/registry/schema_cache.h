#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "base/clock.h"
#include "base/mutex.h"
#include "gateway/registry/registry_client.h"
#include "market/schema_source.h"

namespace tickgate::gateway {

// The schemas that records have named: those that have been fetched, denied, or are yet to be asked
// for. It does no I/O. Thread-safe.
class SchemaCache : public market::SchemaSource {
 public:
  static constexpr size_t kMaxSchemas = 10'000;  // And as many denials.
  static constexpr size_t kMaxTextBytes = size_t{32} << 20;
  static constexpr size_t kMaxWanted = 1'024;
  // A topic's records may name this many ids in vain at once, and then one a second. Beyond that
  // its unknown ids are not asked for, as each holds a partition up.
  static constexpr int64_t kDenialsAtOnce = 32;
  // A registry's replica may deny a new id, and a right may be granted.
  static constexpr int64_t kAskAgainNs = 10 * kSecond;
  static constexpr int64_t kPatienceNs = kSecond;

  // `on_wanted` is called, with no lock held, when there is a new id to fetch.
  SchemaCache(const Clock& clock, std::function<void()> on_wanted)
      : clock_(clock), on_wanted_(std::move(on_wanted)) {}

  absl::StatusOr<market::WriterSchemaRef> Find(std::string_view id, std::string_view topic,
                                               bool waits) override;
  bool HoldsBack(std::string_view topic) const override;

  // Empty if there is none. It stays wanted until it gets a verdict.
  std::string NextWanted() const;
  // As from FetchSchema.
  void OnFetched(const std::string& id, const absl::StatusOr<FetchedSchema>& fetched);

  // Why records are held back, for people, by topic.
  std::map<std::string, std::string> Holdups() const;
  int64_t schemas() const;
  int64_t failures() const;

 private:
  struct Denial {
    absl::Status status;
    int64_t at_ns = 0;
  };
  struct Wanted {
    std::string id;
    std::string topic;
  };
  struct Topic {
    int64_t denials_paid_until_ns = INT64_MIN;
    int64_t asked_again_ns = 0;  // For an id that was denied.
    std::string awaited;         // The id that it has been waiting for,
    int64_t since_ns = 0;
    int64_t asked_ns = 0;  // and when it last asked.
  };

  bool IsHeld(const Topic& topic) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Clock& clock_;
  const std::function<void()> on_wanted_;
  mutable Mutex mutex_;
  absl::flat_hash_map<std::string, market::WriterSchemaRef> known_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, Denial> denied_ ABSL_GUARDED_BY(mutex_);
  std::deque<Wanted> wanted_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, Topic> topics_ ABSL_GUARDED_BY(mutex_);
  size_t text_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t failures_ ABSL_GUARDED_BY(mutex_) = 0;
  std::string failure_ ABSL_GUARDED_BY(mutex_);  // Of the last request.
};

}  // namespace tickgate::gateway
