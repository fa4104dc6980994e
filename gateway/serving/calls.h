#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "gateway/serving/call.h"
#include "gateway/serving/planner.h"

namespace tickgate::gateway {

// The open streaming calls: admits them within the limits, watches over them and counts how they
// end. Thread-safe.
class Calls {
 public:
  Calls(const Planner::Parts& parts, Writers& writers) : parts_(parts), writers_(writers) {}

  // The call starts with Start, once the transport can route its events to it.
  absl::StatusOr<std::shared_ptr<Call>> Admit(CallKind kind, Caller caller,
                                              std::string_view request, Transport& transport);
  void Start(const Call& call, const Authenticator& authenticator);
  void OnDone(Call& call);
  void OnRefused(absl::StatusCode code);

  // After a change of topics or owners.
  void PlanAll();
  // A few times a second: tells streams of trouble, and ends those that cannot end by themselves.
  void Watch(const absl::Status& kafka, const Troubles& troubles);
  // Ends the calls whose callers' entitlements have changed.
  void Reauthenticate(const Authenticator& authenticator);
  // Sends CLOSING, ends every call and refuses new ones. Waits up to `grace` for clients to read.
  void CloseAll(absl::Duration grace);

  void Report(v1::GetStatusResponse& status) const;

 private:
  struct Entry {
    int64_t id = 0;
    int64_t start_time_ns = 0;
    std::shared_ptr<Call> call;
    std::shared_ptr<Planner> planner;
    bool holds_replay = false;
    std::string cut_off;  // Why it was cancelled from our side, if it was.
  };

  absl::Status CheckLimits(const Subscription& subscription, const Principal& principal) const;
  static void Reauthenticate(const Authenticator& authenticator, const Entry& entry);
  void ReleaseReplay(const Call* call);
  void CutOff(Call& call, std::string reason);
  std::vector<Entry> Entries() const;

  const Planner::Parts parts_;
  Writers& writers_;

  mutable std::mutex mutex_;
  std::condition_variable emptied_;
  absl::flat_hash_map<const Call*, Entry> entries_;
  absl::flat_hash_map<std::string, int64_t> by_principal_;
  int64_t replays_ = 0;
  int64_t next_id_ = 1;
  bool closing_ = false;
  std::map<std::string, int64_t> closed_ = {{"client_left", 0}, {"completed", 0},
                                            {"revoked", 0},     {"shutdown", 0},
                                            {"too_slow", 0},    {"unavailable", 0}};
  std::map<std::string, int64_t> refused_ = {{"invalid_argument", 0},  {"not_found", 0},
                                             {"permission_denied", 0}, {"resource_exhausted", 0},
                                             {"unauthenticated", 0},   {"unavailable", 0}};
};

}  // namespace tickgate::gateway
