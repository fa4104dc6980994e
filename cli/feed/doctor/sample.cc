#include "cli/feed/doctor/sample.h"

#include <algorithm>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::cli::doctor {
namespace {

using market::Bit;
using market::Fault;

std::string Cut(std::string_view text, size_t most) {
  if (text.size() <= most) return std::string(text);
  while (most > 0 && (static_cast<uint8_t>(text[most]) & 0xC0) == 0x80) --most;
  return absl::StrCat(text.substr(0, most), "...");
}

// `describe` runs only for the first case.
template <typename Describe>
void Count(Tally& tally, const market::Input& input, Describe describe) {
  if (tally.count++ > 0) return;
  const std::string detail = describe();
  tally.example = absl::StrCat("partition ", input.partition, ", offset ", input.offset,
                               detail.empty() ? "" : ": ", detail);
}

std::string UtcText(int64_t time_ns) {
  return absl::FormatTime("%FT%TZ", absl::FromUnixNanos(time_ns), absl::UTCTimeZone());
}

v1::Update ParseUpdate(const std::string& encoded) {
  v1::SubscribeResponse response;
  if (!response.ParseFromString(encoded) || response.updates().empty()) return {};
  return response.updates(0);
}

std::string PayloadSymbol(const v1::Update& update) {
  for (const auto& [name, value] : update.fields()) {
    if (!absl::EqualsIgnoreCase(name, "symbol")) continue;
    if (value.has_string_value()) return Quoted(value.string_value());
    if (value.has_int_value()) return absl::StrCat(value.int_value());
  }
  return "another";
}

}  // namespace

std::string Quoted(std::string_view text) { return absl::StrCat("\"", Cut(text, 32), "\""); }

Sampler::Sampler(std::string topic, market::TopicSettings settings)
    : schema_(std::move(topic), std::move(settings)) {}

void Sampler::Add(int32_t partition, const kafka::Record& record) {
  ++sample_.records;
  ++sample_.records_by_partition[partition];
  AddStamp(partition, {record.offset, record.time_ns});
  padded_.assign(record.value).append(market::kPayloadPadding, ' ');
  const market::Input input{.partition = partition,
                            .offset = record.offset,
                            .time_ns = record.time_ns,
                            .key = record.key,
                            .payload = {padded_.data(), record.value.size()},
                            .route = market::RouteByKey(schema_.settings().kind, record.key)};
  if ((input.route.faults & Bit(Fault::kNoKey)) != 0) {
    Count(sample_.no_key, input, [] { return ""; });
  } else if ((input.route.faults & Bit(Fault::kWrappedKey)) != 0) {
    Count(sample_.wrapped_key, input, [&] { return Quoted(record.key); });
  } else if (input.route.faults != 0) {
    Count(sample_.bad_key, input, [&] { return Quoted(record.key); });
  } else {
    Place(partition, record);
  }
  if (market::IsBadKafkaTime(record.time_ns)) {
    Count(sample_.bad_kafka_time, input,
          [&] { return record.time_ns == 0 ? "it is unset" : "it is " + UtcText(record.time_ns); });
  }
  if (!record.tombstone) Decode(input);
}

void Sampler::AddStamp(int32_t partition, Stamp stamp) {
  if (stamp.time_ns == 0) return;
  Stamp& latest = latest_[partition];
  if (stamp.time_ns >= latest.time_ns) {
    latest = stamp;
    return;
  }
  const StepBack step{latest, stamp};
  StepBack& largest = sample_.steps_back[partition];
  if (step.size_ns() > largest.size_ns()) largest = step;
}

void Sampler::Place(int32_t partition, const kafka::Record& record) {
  auto key = sample_.keys.find(record.key);
  if (key == sample_.keys.end()) {
    if (sample_.keys.size() == kMaxRows) return;
    key = sample_.keys.try_emplace(std::string(record.key)).first;
  }
  Placement& placement = key->second[partition];
  if (placement.records++ == 0) placement.first_time_ns = record.time_ns;
}

void Sampler::Decode(market::Input input) {
  std::optional<market::Contract> contract;
  if (schema_.settings().kind == market::Kind::kOption) {
    contract = encoder_.FindContract(schema_, input.key, input.payload);
    if (contract) input.contract = &*contract;
  }
  encoded_.clear();
  const market::Decoded decoded = encoder_.AppendTyped(schema_, input, encoded_);
  if ((decoded.faults & Bit(Fault::kFarEventTime)) != 0) {
    Count(sample_.far_event_time, input, [&] {
      return absl::StrCat(UtcText(decoded.ts_event), " in a record of ", UtcText(input.time_ns));
    });
  }
  if ((decoded.faults & ~(Bit(Fault::kKeyMismatch) | market::kTimeFaults)) != 0) {
    Count(sample_.undecodable, input, [&] {
      return absl::StrCat(Cut(ParseUpdate(encoded_).decode_error(), 200), ", in ",
                          Cut(input.payload, 60));
    });
  }
  if (input.route.faults != 0) return;

  if (contract && contract->root() != input.route.symbol) {
    Count(sample_.not_by_root, input, [&] {
      return absl::StrCat(Quoted(contract->symbol()), " has the key ", Quoted(input.key));
    });
  } else if ((decoded.faults & Bit(Fault::kKeyMismatch)) != 0) {
    Count(sample_.key_mismatch, input, [&] {
      return absl::StrCat("the key is ", Quoted(input.key), " and the symbol ",
                          PayloadSymbol(ParseUpdate(encoded_)));
    });
  }
  if (input.key != input.route.symbol) {
    Count(sample_.by_contract, input, [&] { return Quoted(input.key); });
  }
  if (decoded.ts_event != 0) CheckTime(input, decoded.ts_event);
}

void Sampler::CheckTime(const market::Input& input, int64_t ts_event) {
  std::pair row(input.partition,
                std::string(input.contract != nullptr ? input.contract->symbol() : input.key));
  if (last_event_ns_.size() == kMaxRows && !last_event_ns_.contains(row)) return;
  const int64_t last =
      std::exchange(last_event_ns_.try_emplace(row, ts_event).first->second, ts_event);
  if (ts_event >= last) return;
  Count(sample_.time_backwards, input, [&] {
    return absl::StrCat(
        Quoted(row.second), " goes back ",
        absl::FormatDuration(absl::Nanoseconds(last) - absl::Nanoseconds(ts_event)));
  });
}

}  // namespace tickgate::cli::doctor
