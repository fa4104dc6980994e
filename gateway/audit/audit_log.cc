#include "gateway/audit/audit_log.h"

#include <array>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "google/protobuf/json/json.h"

namespace tickgate::gateway {
namespace {

using Event = AuditEntry::Event;

constexpr int kVersionOfLines = 1;
constexpr size_t kMaxMessageBytes = 1'000;
constexpr auto kEventNames = std::to_array<std::string_view>(
    {"stream_start", "stream_end", "snapshot", "publish", "refusal"});

std::string Begin(std::string_view event) {
  static const auto run = absl::Uniform<uint64_t>(absl::BitGen());
  return absl::StrCat(R"({"version":)", kVersionOfLines, R"(,"time":")",
                      absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::Now(), absl::UTCTimeZone()),
                      R"(","run":")", absl::Hex(run, absl::kZeroPad16), R"(","event":")", event,
                      "\"");
}

std::string Apology(int64_t lost) { return absl::StrCat(Begin("lost"), R"(,"lines":)", lost, "}"); }

std::string Json(v1::SubscribeRequest& selection) {
  google::protobuf::json::PrintOptions options;
  options.preserve_proto_field_names = true;
  std::string json;
  if (google::protobuf::json::MessageToJsonString(selection, &json, options).ok()) return json;
  // JSON has no spelling for a time that is out of range, which must not hide the symbols.
  selection.clear_start_time();
  selection.clear_end_time();
  selection.clear_conflate_interval();
  selection.clear_max_delay();
  json.clear();
  return google::protobuf::json::MessageToJsonString(selection, &json, options).ok() ? json
                                                                                     : "null";
}

std::string Line(AuditEntry& entry) {
  std::string line = Begin(kEventNames[static_cast<size_t>(entry.event)]);
  const auto add = [&](std::string_view name, const absl::AlphaNum& json) {
    absl::StrAppend(&line, ",\"", name, "\":", json);
  };
  add("rpc", JsonString(entry.rpc));
  const Principal refused = NamedIn(entry.status);
  const Principal& principal = entry.principal != nullptr ? *entry.principal : refused;
  add("principal", JsonString(principal.name));
  add("subject", JsonString(principal.subject));
  add("peer", JsonString(entry.peer));
  if (entry.stream != 0) add("stream", entry.stream);
  if (entry.selection) {
    if (entry.selection->has_resume()) add("resumed", "true");
    entry.selection->clear_resume();
    if (entry.event != Event::kRefusal ||
        entry.selection->ByteSizeLong() <= AuditLog::kMaxRefusedBytes) {
      add("selection", Json(*entry.selection));
    }
  }
  if (entry.event != Event::kRefusal) {
    const auto quote = [](std::string* out, const std::string& one) { *out += JsonString(one); };
    add("topics", absl::StrCat("[", absl::StrJoin(entry.topics, ",", quote), "]"));
  }
  if (entry.event == Event::kStreamStart) return line + "}";
  if (entry.event != Event::kRefusal) {
    add(entry.event == Event::kPublish ? "records" : "updates", entry.records);
    add("bytes", entry.bytes);
  }
  const std::string code = absl::AsciiStrToLower(absl::StatusCodeToString(entry.status.code()));
  add("reason", JsonString(entry.reason.empty() ? code : entry.reason));
  if (!entry.status.message().empty()) {
    add("message", JsonString(entry.status.message().substr(0, kMaxMessageBytes)));
  }
  return line + "}";
}

}  // namespace

absl::Status AuditLog::Open(const std::string& path) {
  if (path.empty()) return absl::OkStatus();
  absl::StatusOr<std::unique_ptr<LineFile>> file = LineFile::Open(path, &Apology);
  if (!file.ok()) {
    return absl::FailedPreconditionError(absl::StrCat("--audit-log: ", file.status().message()));
  }
  file_ = *std::move(file);
  return absl::OkStatus();
}

// Anyone can cause refusals, which must not crowd out the lines that are billed by.
void AuditLog::Write(AuditEntry entry) {
  if (is_open()) file_->Append(Line(entry), /*minor=*/entry.event == Event::kRefusal);
}

void AuditLog::Flush() {
  if (is_open()) file_->Flush(absl::Seconds(1));
}

void AuditLog::Report(v1::Totals& totals) const {
  if (!is_open()) return;
  totals.set_audit_lines(file_->written());
  totals.set_audit_lines_lost(file_->lost());
}

}  // namespace tickgate::gateway
