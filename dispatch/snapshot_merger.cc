#include "dispatch/snapshot_merger.h"

#include <utility>

#include "dispatch/wire.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {

using v1::Update;

SnapshotMerger::Envelope SnapshotMerger::Read(std::string_view update) {
  Envelope envelope;
  // Every field of an update is a varint, or has one for its length.
  while (const std::optional<uint64_t> tag = wire::ConsumeVarint(update)) {
    const uint64_t number = wire::ConsumeVarint(update).value_or(0);
    const auto field = static_cast<int>(*tag >> 3);
    const std::string_view bytes = *tag == wire::BytesTag(field) ? update.substr(0, number) : "";
    update.remove_prefix(bytes.size());
    if (field == Update::kTopicFieldNumber) std::get<0>(envelope.name) = bytes;
    if (field == Update::kSymbolFieldNumber) std::get<1>(envelope.name) = bytes;
    if (field == Update::kContractFieldNumber) std::get<2>(envelope.name) = bytes;
    if (field == Update::kKafkaTimeNsFieldNumber) envelope.time_ns = static_cast<int64_t>(number);
    if (field == Update::kPartitionFieldNumber) envelope.partition = static_cast<int64_t>(number);
    if (field == Update::kDeletedFieldNumber) envelope.deleted = number != 0;
  }
  return envelope;
}

bool SnapshotMerger::Add(std::string_view updates) {
  const std::scoped_lock lock(mutex_);
  auto growth = static_cast<int64_t>(updates.size());
  std::string_view rest = pieces_.emplace_back(updates);
  while (const auto update = wire::ConsumeBytesField(wire::kUpdatesField, rest)) {
    const Envelope envelope = Read(*update);
    Latest& latest = latest_[envelope.name];
    if (latest.update == nullptr || std::tie(envelope.time_ns, envelope.partition) >
                                        std::tie(latest.time_ns, latest.partition)) {
      latest = {update->data(), envelope.time_ns, envelope.partition};
    }
    growth += 2 * sizeof(decltype(latest_)::value_type);
  }
  bytes_ += growth;
  Budget& budget = resources_.snapshot_bytes;
  budget.Add(growth);
  return !budget.spent();
}

bool SnapshotMerger::Survives(std::string_view update) const {
  const Envelope envelope = Read(update);
  if (envelope.deleted || latest_.at(envelope.name).update != update.data()) return false;
  const auto& [topic, symbol, contract] = envelope.name;
  if (contract.empty()) return true;
  // Of a root there can only be a tombstone, which has already cleared its own partition.
  const auto root = latest_.find(Name(topic, symbol, ""));
  return root == latest_.end() || root->second.partition == envelope.partition ||
         std::tie(root->second.time_ns, root->second.partition) <
             std::tie(envelope.time_ns, envelope.partition);
}

std::optional<Event> SnapshotMerger::Take(int64_t& room, std::vector<ChunkRef>& out) {
  const std::scoped_lock lock(mutex_);
  while (outbox_.empty() && next_piece_ < pieces_.size()) {
    std::string_view rest = pieces_[next_piece_++];
    ChunkPacker packer(resources_.buffered_bytes, 0, rest.size());
    std::string_view from = rest;
    for (; const auto update = wire::ConsumeBytesField(wire::kUpdatesField, rest); from = rest) {
      if (Survives(*update)) packer.Add(from.substr(0, from.size() - rest.size()));
    }
    outbox_.Push(std::move(packer).Finish());
  }
  if (outbox_.empty()) return event::SnapshotEnd{};
  return outbox_.Take(room, out);
}

void SnapshotMerger::Close() {
  const std::scoped_lock lock(mutex_);
  latest_ = {};
  pieces_.clear();
  outbox_.Clear();
  resources_.snapshot_bytes.Add(-std::exchange(bytes_, 0));
}

int64_t SnapshotMerger::backlog_bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

}  // namespace tickgate::dispatch
