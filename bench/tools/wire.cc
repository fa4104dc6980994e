#include "bench/tools/wire.h"

#include "tickgate/v1/market_data.pb.h"

namespace tickgate::bench {
namespace {

static_assert(int{v1::Tbbo::kTsEventFieldNumber} == int{v1::Option::kTsEventFieldNumber});

std::optional<int64_t> IntegerField(std::string_view message, int number) {
  Fields fields(message);
  if (!fields.Find(number)) return std::nullopt;
  return fields.integer();
}

std::optional<int64_t> Sequence(std::string_view map_entry) {
  Fields entry(map_entry);
  if (!entry.Find(1) || entry.bytes() != "sequence" || !entry.Find(2)) return std::nullopt;
  return IntegerField(entry.bytes(), v1::Value::kIntValueFieldNumber);
}

}  // namespace

std::optional<ScannedUpdate> ScanUpdate(std::string_view update, bool raw) {
  int32_t partition = 0;
  std::optional<int64_t> scheduled_ns;
  std::optional<int64_t> sequence;
  std::optional<Stamp> stamp;
  for (Fields fields(update); fields.Next();) {
    switch (fields.number()) {
      case v1::Update::kPartitionFieldNumber:
        partition = static_cast<int32_t>(fields.integer());
        break;
      case v1::Update::kTbboFieldNumber:
      case v1::Update::kOptionFieldNumber:
        scheduled_ns = IntegerField(fields.bytes(), v1::Tbbo::kTsEventFieldNumber);
        break;
      case v1::Update::kFieldsFieldNumber:
        if (!sequence) sequence = Sequence(fields.bytes());
        break;
      case v1::Update::kRawFieldNumber:
        if (raw) stamp = ReadStamp(fields.bytes());
        break;
      case v1::Update::kDecodeErrorFieldNumber:
        return std::nullopt;
      default:
        break;
    }
  }
  if (!raw && scheduled_ns && sequence) stamp = Stamp{*scheduled_ns, *sequence};
  if (!stamp) return std::nullopt;
  return ScannedUpdate{partition, *stamp};
}

}  // namespace tickgate::bench
