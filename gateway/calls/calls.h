#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "gateway/audit/audit_log.h"
#include "gateway/calls/admission.h"
#include "gateway/calls/call.h"
#include "gateway/planning/planner.h"

namespace tickgate::gateway {

// The open streaming calls: admits them, watches over them and counts how they
// end. Thread-safe.
class Calls {
 public:
  Calls(const Backend& backend, Writers& writers, AuditLog& audit)
      : backend_(backend),
        writers_(writers),
        audit_(audit),
        admission_(backend.options.limits, backend.resources) {}

  // The call starts with Start, once the transport can route its events to it.
  absl::StatusOr<std::shared_ptr<Call>> Admit(CallKind kind, Caller caller,
                                              std::string_view request, Transport& transport);
  void Start(const Call& call, const Authenticator& authenticator);
  void OnDone(Call& call);
  // Of a call that has not been admitted. `request` is left out of the audit log if it is large.
  void OnRefused(CallKind kind, const Caller& caller, std::string_view request,
                 absl::Status status);
  // Of any RPC.
  void OnRefused(AuditEntry entry);

  // After a change of topics or owners.
  void PlanAll();
  // A few times a second: tells streams of trouble, and ends those that have expired, that
  // cannot end by themselves or that hold too much of a budget that is spent.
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
    std::shared_ptr<Admission::Ticket> ticket;
    int64_t shed_ns = 0;  // When it was ended for the rows that it held.
    std::string cut_off;  // Why it was cancelled from our side, if it was.
  };

  static void Reauthenticate(const Authenticator& authenticator, const Entry& entry);
  void WatchOne(const Entry& entry, int64_t now_ns);
  AuditEntry Describe(const Entry& entry, AuditEntry::Event event) const;
  Entry EntryOf(const Call& call) const;
  void ShedHeldRows(const std::vector<Entry>& entries, int64_t now_ns);
  void ShedBuffers(const std::vector<Entry>& entries, int64_t now_ns);
  void CutOff(Call& call, std::string reason);
  std::vector<Entry> Entries() const;

  const Backend& backend_;
  Writers& writers_;
  AuditLog& audit_;
  Admission admission_;

  mutable Mutex mutex_;
  CondVar emptied_;
  absl::flat_hash_map<const Call*, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  int64_t next_id_ ABSL_GUARDED_BY(mutex_) = 1;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<std::string, int64_t> closed_ ABSL_GUARDED_BY(mutex_) = {
      {"client_left", 0}, {"completed", 0}, {"expired", 0},    {"revoked", 0},
      {"shutdown", 0},    {"too_slow", 0},  {"unavailable", 0}};
  std::map<std::string, int64_t> refused_ ABSL_GUARDED_BY(mutex_) = {
      {"invalid_argument", 0},   {"not_found", 0},       {"permission_denied", 0},
      {"resource_exhausted", 0}, {"unauthenticated", 0}, {"unavailable", 0}};
};

}  // namespace tickgate::gateway
