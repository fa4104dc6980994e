// What `tail` and `snapshot` select, as it is typed.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/command.h"
#include "cli/moment.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::cli {

struct Selection {
  std::string topics;
  std::vector<std::string> symbols;
  std::vector<std::string> prefixes;
  bool all = false;
  std::optional<v1::Share> share;
  std::vector<std::string> where;
  std::vector<std::string> select;
  bool raw = false;
  std::optional<int> depth;
  std::string expiry;
  std::string min_expiry;
  std::string max_expiry;
  std::optional<double> min_strike;
  std::optional<double> max_strike;
  std::string put_or_call;
  std::vector<std::string> contracts;
  absl::TimeZone zone = absl::LocalTimeZone();  // Of times typed and shown.
};

void AddSelectionFlags(CLI::App& command, Selection* selection);

// Errors are usage errors.
absl::StatusOr<v1::SubscribeRequest> RequestFor(const Selection& selection, absl::Time now);

// ParseMoment, into a request's field. An error is a usage error that names `flag`.
absl::Status SetMoment(std::string_view flag, std::string_view text, absl::Time now,
                       absl::TimeZone zone, google::protobuf::Timestamp& field);

absl::Status ParseZone(std::string_view name, absl::TimeZone& zone);

}  // namespace tickgate::cli
