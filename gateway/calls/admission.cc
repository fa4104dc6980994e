#include "gateway/calls/admission.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "dispatch/streams/notices.h"

namespace tickgate::gateway {
namespace {

using absl::ResourceExhaustedError;
using absl::StrCat;

constexpr int64_t kParsedBytesPerByte = 8;

}  // namespace

absl::StatusOr<std::shared_ptr<Admission::Ticket>> Admission::Admit(const Principal& principal,
                                                                    size_t request_bytes) {
  auto ticket = std::make_shared<Ticket>(*this, principal);
  const MutexLock lock(mutex_);
  if (streams_ >= limits_.streams) {
    return ResourceExhaustedError(StrCat("the gateway has its limit of ", limits_.streams,
                                         " streams (--max-streams); try another"));
  }
  const auto own = by_principal_.find(principal.name);
  if (principal.max_streams > 0 && own != by_principal_.end() &&
      own->second.streams >= principal.max_streams) {
    return ResourceExhaustedError(StrCat(dispatch::Quote(principal.name), " has its quota of ",
                                         principal.max_streams, " streams; close one first"));
  }
  absl::Status status = Charge(*ticket, kParsedBytesPerByte * static_cast<int64_t>(request_bytes));
  if (!status.ok()) return status;
  ++streams_;
  ++by_principal_[principal.name].streams;
  return ticket;
}

absl::Status Admission::Charge(Ticket& ticket, int64_t bytes) {
  bytes = std::max(bytes, dispatch::kStreamBytes);
  const int64_t left = budget_.limit() - budget_.used() + ticket.bytes_;
  if (bytes > left) {
    return ResourceExhaustedError(StrCat(
        "with its symbols, partitions and cursor this stream would hold ", bytes >> 10,
        " KiB, and ", left >> 10, " KiB is left of the ", dispatch::kStreamBytes >> 10,
        " KiB for each of --max-streams; use prefixes, close other streams, or raise the limit"));
  }
  // Past its quota's worth of bytes, a principal leaves the last quarter to the others.
  const int64_t more = bytes - ticket.bytes_;
  const auto own = by_principal_.find(ticket.principal_);
  const int64_t own_bytes = more + (own != by_principal_.end() ? own->second.bytes : 0);
  if (ticket.quota_ > 0 && more > 0 && own_bytes / dispatch::kStreamBytes > ticket.quota_ &&
      budget_.excess() + more > 0) {
    return ResourceExhaustedError(
        StrCat("the streams of ", dispatch::Quote(ticket.principal_), " would hold ",
               own_bytes >> 10, " KiB, more than its quota of ", ticket.quota_,
               " streams is given on a gateway this full; use prefixes, or close other streams"));
  }
  budget_.Add(more);
  by_principal_[ticket.principal_].bytes += more;
  ticket.bytes_ = bytes;
  return absl::OkStatus();
}

absl::Status Admission::Ticket::Settle(int64_t bytes, bool is_replay) {
  const MutexLock lock(admission_.mutex_);
  if (is_replay && admission_.replays_ >= admission_.limits_.replays) {
    return ResourceExhaustedError(StrCat("the gateway has its limit of ",
                                         admission_.limits_.replays,
                                         " replays (--max-replays); try again later"));
  }
  is_replay_ = is_replay;
  if (is_replay) ++admission_.replays_;
  return admission_.Charge(*this, bytes);
}

void Admission::Ticket::EndReplay() {
  const MutexLock lock(admission_.mutex_);
  if (std::exchange(is_replay_, false)) --admission_.replays_;
}

void Admission::Ticket::Return() {
  EndReplay();
  const MutexLock lock(admission_.mutex_);
  if (bytes_ == 0) return;
  Usage& own = admission_.by_principal_[principal_];
  own.bytes -= bytes_;
  admission_.budget_.Add(-std::exchange(bytes_, 0));
  --admission_.streams_;
  if (--own.streams == 0) admission_.by_principal_.erase(principal_);
}

}  // namespace tickgate::gateway
