#include "client/errors.h"

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace tickgate::client {
namespace {

constexpr std::string_view kObstaclePayload = "tickgate/obstacle";
constexpr std::string_view kIgnoredPayload = "tickgate/ignored";

// Only gRPC's message tells these apart.
absl::Status Unreachable(std::string_view address, std::string_view message) {
  Obstacle obstacle = Obstacle::kOther;
  std::string_view cause = message;
  if (absl::StrContains(message, "Connection refused")) {
    obstacle = Obstacle::kRefused;
    cause = "connection refused";
  } else if (absl::StrContains(message, "wrong version number")) {
    obstacle = Obstacle::kNotTls;
    cause = "it does not speak TLS";
  } else if (absl::StrContains(message, "resolv")) {
    obstacle = Obstacle::kUnresolved;
    cause = "the name does not resolve";
  } else if (const size_t at = message.find(": ", message.find("ipv")); at != std::string::npos) {
    cause = message.substr(at + 2);
  }
  absl::Status status =
      absl::UnavailableError(absl::StrCat("cannot reach a gateway at ", address, " (", cause, ")"));
  status.SetPayload(kObstaclePayload, absl::Cord(std::string(1, static_cast<char>(obstacle))));
  return status;
}

// A proxy that loses its gateway resets the stream, ends it without a status, or answers in HTTP.
bool IsCut(absl::StatusCode code, std::string_view message) {
  return code == absl::StatusCode::kCancelled || code == absl::StatusCode::kInternal ||
         code == absl::StatusCode::kUnknown || code == absl::StatusCode::kDeadlineExceeded ||
         absl::StrContains(message, "RST_STREAM");
}

}  // namespace

std::optional<Obstacle> ObstacleOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kObstaclePayload);
  return payload ? std::optional(static_cast<Obstacle>((*payload)[0])) : std::nullopt;
}

std::optional<std::string> IgnoredBy(const absl::Status& status) {
  const auto payload = status.GetPayload(kIgnoredPayload);
  return payload ? std::optional(std::string(*payload)) : std::nullopt;
}

absl::Status CallError(std::string_view address, bool connected, absl::StatusCode code,
                       std::string_view message) {
  if (code == absl::StatusCode::kUnavailable && !connected) return Unreachable(address, message);
  const std::string text = message.empty() ? absl::StatusCodeToString(code) : std::string(message);
  if (!IsCut(code, message)) return {code, text};
  return absl::UnavailableError(absl::StrCat(address, " cut the call: ", text));
}

absl::Status TooOldError(std::string_view ignored) {
  absl::Status status = absl::UnimplementedError(
      absl::StrCat("the gateway is too old: it did not apply \"", ignored, "\"; upgrade it"));
  status.SetPayload(kIgnoredPayload, absl::Cord(ignored));
  return status;
}

absl::Status StoppedError() { return absl::CancelledError("the client was told to stop"); }

}  // namespace tickgate::client
