#include "gateway/registry/schema_cache.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "market/writer_schemas.h"

namespace tickgate::gateway {

absl::StatusOr<market::WriterSchemaRef> SchemaCache::Find(std::string_view id,
                                                          std::string_view topic, bool waits) {
  MutexLock lock(mutex_);
  if (const auto known = known_.find(id); known != known_.end()) return known->second;
  const int64_t now_ns = clock_.NowNs();
  Topic& asker = topics_[topic];
  const auto denied = denied_.find(id);
  const bool is_denied = denied != denied_.end();
  if (is_denied) {
    if (now_ns - denied->second.at_ns < kAskAgainNs || now_ns - asker.asked_again_ns < kSecond) {
      return denied->second.status;
    }
    asker.asked_again_ns = denied->second.at_ns = now_ns;
  }

  const bool is_wanted = std::ranges::find(wanted_, id, &Wanted::id) != wanted_.end();
  const bool flooded = asker.denials_paid_until_ns > now_ns - kSecond;
  const bool asks = !is_wanted && !flooded && wanted_.size() < kMaxWanted;
  absl::Status answer = absl::UnavailableError("that schema has yet to come from the registry");
  if (is_denied) {
    answer = denied->second.status;
  } else if (flooded && !is_wanted) {
    answer = absl::ResourceExhaustedError(
        "the registry was not asked for it, having denied too many of this topic's ids just now; "
        "check the producers' serializers");
  } else if (waits) {
    // Its partitions may wait for different ids, so it is one wait until none has asked for a
    // while.
    if (now_ns - asker.asked_ns > kPatienceNs || known_.contains(asker.awaited) ||
        denied_.contains(asker.awaited)) {
      asker.since_ns = now_ns;
    }
    asker.awaited = id;
    asker.asked_ns = now_ns;
  }
  if (asks) {
    // What holds records back goes first.
    wanted_.insert(waits && !is_denied ? wanted_.begin() : wanted_.end(),
                   {std::string(id), std::string(topic)});
    lock.Unlock();
    on_wanted_();
  }
  return answer;
}

bool SchemaCache::IsHeld(const Topic& topic) const {
  return topic.asked_ns - topic.since_ns >= kPatienceNs &&
         clock_.NowNs() - topic.asked_ns <= kPatienceNs && !known_.contains(topic.awaited) &&
         !denied_.contains(topic.awaited);
}

bool SchemaCache::HoldsBack(std::string_view topic) const {
  const MutexLock lock(mutex_);
  const auto found = topics_.find(topic);
  return found != topics_.end() && IsHeld(found->second);
}

std::string SchemaCache::NextWanted() const {
  const MutexLock lock(mutex_);
  return wanted_.empty() ? "" : wanted_.front().id;
}

void SchemaCache::OnFetched(const std::string& id, const absl::StatusOr<FetchedSchema>& fetched) {
  const MutexLock lock(mutex_);
  const auto found = std::ranges::find(wanted_, id, &Wanted::id);
  Wanted wanted = std::move(*found);
  wanted_.erase(found);
  if (absl::IsUnavailable(fetched.status())) {
    ++failures_;
    failure_ = fetched.status().message();
    wanted_.push_back(std::move(wanted));  // The failure may be this id's alone.
    return;
  }
  failure_.clear();
  absl::Status status = fetched.status();
  if (status.ok() &&
      (known_.size() == kMaxSchemas || text_bytes_ + fetched->bytes > kMaxTextBytes)) {
    status = absl::ResourceExhaustedError(
        absl::StrCat("the gateway has all the schemas that it may: ", kMaxSchemas, ", or ",
                     kMaxTextBytes >> 20, " MiB of them; restart it"));
  }
  if (status.ok()) {
    text_bytes_ += fetched->bytes;
    known_[id] = fetched->schema;
    denied_.erase(id);
    return;
  }
  const int64_t now_ns = clock_.NowNs();
  if (denied_.size() == kMaxSchemas) denied_.clear();
  if (!denied_.insert_or_assign(id, Denial{std::move(status), now_ns}).second) return;
  int64_t& paid_until_ns = topics_[wanted.topic].denials_paid_until_ns;
  paid_until_ns =
      std::clamp(paid_until_ns, now_ns - (kDenialsAtOnce * kSecond), now_ns - kSecond) + kSecond;
}

std::map<std::string, std::string> SchemaCache::Holdups() const {
  std::map<std::string, std::string> holdups;
  const MutexLock lock(mutex_);
  for (const auto& [name, topic] : topics_) {
    if (!IsHeld(topic)) continue;
    holdups[name] =
        absl::StrCat("records of ", name, " wait for a schema that the registry has not given: ",
                     failure_.empty() ? "it is slow to answer" : failure_);
  }
  return holdups;
}

int64_t SchemaCache::schemas() const {
  const MutexLock lock(mutex_);
  return std::ssize(known_);
}

int64_t SchemaCache::failures() const {
  const MutexLock lock(mutex_);
  return failures_;
}

}  // namespace tickgate::gateway
