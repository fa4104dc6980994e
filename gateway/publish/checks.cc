#include "gateway/publish/checks.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "kafka/group_member.h"

namespace tickgate::gateway {
namespace {

using absl::StrCat;

constexpr size_t kFramingBytes = 32;  // Of a record, on the wire.
constexpr size_t kOtherBytes = 4'096;
constexpr int kMaxRecords = 10'000;
constexpr int64_t kOverheadBytes = 256;
constexpr int64_t kDefaultMessageMaxBytes = 1'000'000;  // librdkafka's.
// A status travels in a header, which clients limit to a few kilobytes.
constexpr size_t kMaxDetailBytes = 600;

std::string Shown(std::string_view text) { return JsonString(text.substr(0, 64)); }

bool MatchesAny(const std::vector<std::string>& patterns, std::string_view topic) {
  return std::ranges::any_of(
      patterns, [&](const std::string& pattern) { return kafka::MatchesPattern(pattern, topic); });
}

absl::Status NotEntitled(const Principal& principal, std::string_view what) {
  return absl::PermissionDeniedError(StrCat(Shown(principal.name), " is not entitled to publish",
                                            what, "; ask the gateway's operator"));
}

int64_t MaxRecordBytes(const kafka::ClientConfig& config) {
  int64_t most = kDefaultMessageMaxBytes;
  for (const auto& [name, value] : config.settings) {
    if (int64_t set = 0; name == "message.max.bytes" && absl::SimpleAtoi(value, &set)) most = set;
  }
  return most;
}

// Decodes records as a gateway will. One thread uses it.
class Rehearsal {
 public:
  Rehearsal(const market::Schema& schema, int64_t wall_ns) : schema_(schema), wall_ns_(wall_ns) {}

  // Empty if the record is sound.
  std::string FindFault(const v1::PublishRecord& record) {
    const std::string_view key = record.symbol();
    const market::Route route = market::RouteByKey(schema_.settings().kind, key);
    if (route.faults != 0 || absl::StripAsciiWhitespace(key) != key) {
      return StrCat("a symbol is 1 to ", market::kMaxKeyBytes,
                    " bytes of plain text, with no white space around it");
    }
    if (route.symbol != key) return "publish an option under its root, with the contract in chain";
    // Anything else could name a schema, and so have the gateway call the registry.
    if (!absl::StripLeadingAsciiWhitespace(record.payload()).starts_with('{')) {
      return std::string(market::FaultAdvice(market::Fault::kNotJson));
    }
    padded_.assign(record.payload()).append(market::kPayloadPadding, ' ');
    const std::string_view payload(padded_.data(), record.payload().size());
    const std::optional<market::Contract> contract = encoder_.FindContract(schema_, key, payload);
    if (contract && contract->root() != key) {
      return StrCat("the contract's root is ", Shown(contract->root()), "; publish it under that");
    }
    update_.clear();
    const market::Input input{.time_ns = wall_ns_,
                              .key = key,
                              .payload = payload,
                              .route = route,
                              .contract = contract ? &*contract : nullptr};
    const market::Faults faults = encoder_.AppendTyped(schema_, input, update_).faults;
    if (faults == 0) return "";
    v1::SubscribeResponse decoded;
    if (decoded.ParseFromString(update_) && !decoded.updates(0).decode_error().empty()) {
      return Printable(decoded.updates(0).decode_error().substr(0, kMaxDetailBytes));
    }
    return std::string(market::FaultAdvice(static_cast<market::Fault>(std::countr_zero(faults))));
  }

 private:
  const market::Schema& schema_;
  const int64_t wall_ns_;
  market::Encoder encoder_;
  std::string padded_;
  std::string update_;
};

}  // namespace

absl::StatusOr<v1::PublishRequest> ReadPublishRequest(std::string_view bytes,
                                                      const Options& options,
                                                      const Principal& principal) {
  if (options.publish_topics.empty()) {
    return absl::PermissionDeniedError(
        "publishing is off on this gateway; its operator turns it on with --publish-topics");
  }
  if (principal.publish_topics.empty()) return NotEntitled(principal, ", having no publish_topics");
  v1::PublishRequest request;
  if (!request.ParseFromString(bytes)) {
    return absl::InvalidArgumentError("the request cannot be read; is its text UTF-8?");
  }
  if (request.topic().empty()) return absl::InvalidArgumentError("the request names no topic");
  if (request.records_size() > kMaxRecords) {
    return absl::InvalidArgumentError(StrCat("the request has ", request.records_size(),
                                             " records; send at most ", kMaxRecords, " at a time"));
  }
  // Only records are charged for, and a request is kept whole while it waits.
  size_t charged = 0;
  for (const v1::PublishRecord& record : request.records()) {
    charged += record.symbol().size() + record.payload().size() + kFramingBytes;
  }
  if (bytes.size() > charged + kOtherBytes) {
    return absl::InvalidArgumentError(StrCat("the request has over ", kOtherBytes,
                                             " bytes beside its records; shorten client_name"));
  }
  return request;
}

absl::StatusOr<const market::Schema*> FindPublishTopic(std::string_view name,
                                                       const Topology& topology,
                                                       const Options& options,
                                                       const Principal& principal) {
  std::vector<std::string> names = {std::string(name)};
  if (!name.starts_with("market_data.") && !name.starts_with("signals.")) {
    names.insert(names.end(), {StrCat("market_data.", name), StrCat("signals.", name)});
  }
  std::erase_if(names, [&](auto& full) { return !MatchesAny(principal.publish_topics, full); });
  if (names.empty()) return NotEntitled(principal, StrCat(" to topic ", Shown(name)));
  std::erase_if(names, [&](auto& full) { return !MatchesAny(options.publish_topics, full); });
  if (names.empty()) {
    return absl::PermissionDeniedError(
        StrCat("topic ", Shown(name), " is not among this gateway's --publish-topics"));
  }
  for (const std::string& full : names) {
    if (const ServedTopic* served = topology.Find(full)) return &served->topic->schema;
    if (const WithheldTopic* withheld = topology.FindWithheld(full)) {
      return absl::UnavailableError(withheld->trouble.message);
    }
  }
  std::string others;
  for (const auto& [full, served] : topology.topics) {
    if (!MatchesAny(principal.publish_topics, full) || !MatchesAny(options.publish_topics, full)) {
      continue;
    }
    if (others.size() > kMaxDetailBytes) {
      others += " and more";
      break;
    }
    absl::StrAppend(&others, others.empty() ? "; you may publish to " : ", ", full);
  }
  return absl::NotFoundError(StrCat("no topic ", Shown(name),
                                    " to publish to: it must exist in Kafka (`tickgate topics "
                                    "create`) and be among the gateway's --topics",
                                    others));
}

int64_t PublishedBytes(const v1::PublishRecord& record, const Principal& principal) {
  return std::ssize(record.symbol()) + std::ssize(record.payload()) + std::ssize(principal.name) +
         kOverheadBytes;
}

absl::Status CheckRecords(const v1::PublishRequest& request, const market::Schema& schema,
                          const Options& options, const Principal& principal, int64_t wall_ns) {
  const int64_t max_bytes = MaxRecordBytes(options.kafka);
  Rehearsal rehearsal(schema, wall_ns);
  for (int i = 0; i < request.records_size(); ++i) {
    const v1::PublishRecord& record = request.records(i);
    const auto refuse = [&](absl::StatusCode code, std::string_view why) {
      return absl::Status(code, StrCat("record ", i, " (", Shown(record.symbol()), "): ", why));
    };
    if (!principal.AllowsSymbol(record.symbol())) {
      return refuse(absl::StatusCode::kPermissionDenied,
                    NotEntitled(principal, " this symbol").message());
    }
    const int64_t bytes = PublishedBytes(record, principal);
    const std::string fault = bytes > max_bytes
                                  ? StrCat("it takes ", bytes, " bytes, where the limit is ",
                                           max_bytes, " (Kafka's message.max.bytes); split it")
                                  : rehearsal.FindFault(record);
    if (!fault.empty()) return refuse(absl::StatusCode::kInvalidArgument, fault);
  }
  return absl::OkStatus();
}

}  // namespace tickgate::gateway
