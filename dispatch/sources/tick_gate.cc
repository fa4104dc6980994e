#include "dispatch/sources/tick_gate.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/hash/hash.h"
#include "dispatch/sources/update_version.h"
#include "dispatch/streams/outbox.h"

namespace tickgate::dispatch {
namespace {

template <typename Visit>
void ForEachUpdate(const Chunk& chunk, Visit visit) {
  WireReader reader(chunk.contents().bytes);
  for (WireField update; reader.Next(update);) visit(update.bytes, VersionOf(update.bytes));
}

std::string WithSkipped(std::string_view update, int64_t skipped) {
  std::string changed;
  WireReader reader(update);
  for (WireField field; reader.Next(field); update = reader.rest()) {
    if (field.number == v1::Update::kSkippedFieldNumber) continue;
    changed += update.substr(0, update.size() - reader.rest().size());
  }
  AppendIntField(v1::Update::kSkippedFieldNumber, skipped, changed);
  return changed;
}

}  // namespace

// Its own state is under the gate's mutex too.
class TickGate::Gated final : public Source {
 public:
  Gated(std::shared_ptr<TickGate> gate, const Cover& cover)
      : gate_(std::move(gate)), source_(cover.source), in_snapshot_(cover.snapshot) {}

  std::optional<Event> Take(int64_t& room, std::vector<ChunkRef>& out) override {
    const MutexLock lock(gate_->mutex_);
    if (in_snapshot_) {
      std::optional<Event> event = source_->Take(room, out);
      in_snapshot_ = !event || !std::holds_alternative<event::SnapshotEnd>(*event);
      return event;
    }
    while (passed.empty()) {
      int64_t some = room;
      std::vector<ChunkRef> chunks;
      std::optional<Event> event = source_->Take(some, chunks);
      if (chunks.empty() && !event) break;
      for (ChunkRef& chunk : chunks) gate_->Admit(*this, std::move(chunk));
      if (!event) continue;
      if (!waiting.empty()) gate_->Release();  // An event neither waits nor overtakes.
      passed.Push(*std::move(event));
    }
    return passed.Take(room, out);
  }
  void Close() override {
    source_->Close();
    const MutexLock lock(gate_->mutex_);
    std::erase(gate_->sources_, this);
    waiting.clear();
    passed.Clear();
  }
  int64_t backlog_bytes() const override {
    const MutexLock lock(gate_->mutex_);
    return source_->backlog_bytes() + passed.bytes();
  }
  int64_t held_bytes() const override {
    const int64_t own = source_->held_bytes();
    const MutexLock lock(gate_->mutex_);
    return own + (gate_->charge_.amount() / std::max<int64_t>(std::ssize(gate_->sources_), 1));
  }
  bool drained() const override {
    const MutexLock lock(gate_->mutex_);
    return passed.empty() && source_->drained();
  }
  bool holds_rows() const override {
    const MutexLock lock(gate_->mutex_);
    return !waiting.empty() || source_->holds_rows();
  }
  void Tick() override {
    const MutexLock lock(gate_->mutex_);
    if (gate_->shut_until_ns_ != 0 && gate_->clock_.NowNs() >= gate_->shut_until_ns_)
      gate_->Release();
    source_->Tick();
  }
  bool overflowed() const override { return source_->overflowed(); }

  std::vector<ChunkRef> waiting;
  Outbox passed;

 private:
  const std::shared_ptr<TickGate> gate_;
  const std::shared_ptr<Source> source_;
  bool in_snapshot_;
};

TickGate::TickGate(Options options, const Clock& clock, Resources& resources)
    : options_(std::move(options)),
      clock_(clock),
      resources_(resources),
      charge_(resources.held_bytes) {}

void TickGate::Guard(Cover& cover) {
  const auto gated = std::make_shared<Gated>(shared_from_this(), cover);
  cover.source = gated;
  const MutexLock lock(mutex_);
  sources_.push_back(gated.get());
  for (const StreamPosition& one : cover.positions) {
    const Topic& topic = *one.partition->topic;
    if (topic.has_contracts()) option_topics_.insert(topic.name());
  }
}

bool TickGate::IsRow(const LatestRows::Version& version) const {
  return !version.symbol.empty() && (version.tombstone || !version.contract.empty() ||
                                     !option_topics_.contains(version.topic));
}

TickGate::Sent& TickGate::LastSent(const LatestRows::Version& version) {
  const size_t name = absl::HashOf(version.topic, version.symbol, version.contract);
  const auto [sent, is_new] = sent_.try_emplace(name);
  if (const auto before = is_new ? sent_before_.find(name) : sent_before_.end();
      before != sent_before_.end()) {
    sent->second = before->second;
  }
  return sent->second;
}

void TickGate::Admit(Gated& source, ChunkRef chunk) {
  const int64_t now_ns = clock_.NowNs();
  if (now_ns - sent_since_ns_ > options_.interval_ns) {
    sent_before_ = std::exchange(sent_, {});
    sent_since_ns_ = now_ns;
  }
  // Ticks may come a little less than an interval apart.
  const int64_t apart_ns = options_.interval_ns / 4 * 3;
  ForEachUpdate(*chunk, [&](std::string_view /*update*/, const LatestRows::Version& version) {
    mutex_.AssumeHeld();
    if (!IsRow(version)) return;
    Sent& last = LastSent(version);
    if (last.at_ns == 0) return;
    last.split |= last.partition != version.partition;
    if (last.split && now_ns < last.at_ns + apart_ns) {
      shut_until_ns_ = std::max(shut_until_ns_, last.at_ns + apart_ns);
    }
  });
  if (shut_until_ns_ == 0 || (chunk->contents().updates == 0 && source.waiting.empty())) {
    return Pass(source, std::move(chunk));
  }
  waiting_bytes_ += chunk->weight();
  source.waiting.push_back(std::move(chunk));
  if (waiting_bytes_ > options_.max_bytes) Release();
}

void TickGate::Pass(Gated& source, ChunkRef chunk) {
  const int64_t now_ns = clock_.NowNs();
  ForEachUpdate(*chunk, [&](std::string_view /*update*/, const LatestRows::Version& version) {
    mutex_.AssumeHeld();
    Sent& last = LastSent(version);
    last.at_ns = now_ns;
    last.time_ns = version.time_ns;
    last.partition = static_cast<int32_t>(version.partition);
  });
  charge_.Set(static_cast<int64_t>((sent_.capacity() + sent_before_.capacity()) *
                                   sizeof(SentRows::value_type)));
  source.passed.Push(std::move(chunk));
}

void TickGate::Release() {
  LatestRows latest;
  for (const Gated* source : sources_) {
    for (const ChunkRef& chunk : source->waiting) {
      ForEachUpdate(*chunk, [&](std::string_view /*update*/, const LatestRows::Version& version) {
        mutex_.AssumeHeld();
        if (IsRow(version)) latest.Add(version);
      });
    }
  }
  for (Gated* source : sources_) {
    for (const ChunkRef& chunk : source->waiting) Pass(*source, OnlyLatest(*chunk, latest));
  }
  for (Gated* source : sources_) source->waiting.clear();  // Only now, as `latest` views them.
  shut_until_ns_ = waiting_bytes_ = 0;
  options_.wake(false);
}

ChunkRef TickGate::OnlyLatest(const Chunk& chunk, const LatestRows& latest) {
  Chunk::Contents kept{.positions = chunk.contents().positions,
                       .times = {.ready_ns = resources_.clock.WallNs()}};
  ForEachUpdate(chunk, [&](std::string_view update, const LatestRows::Version& version) {
    mutex_.AssumeHeld();
    const bool is_row = IsRow(version);
    if (is_row && !latest.IsLatest(version)) {
      ++resources_.updates_conflated;
      return;
    }
    int64_t skipped = version.skipped;
    if (is_row) {
      Sent& last = LastSent(version);
      skipped = latest.Skipped(version) + std::exchange(last.dropped, 0);
      // The other member's tick came first, with the newer record.
      if (last.partition != version.partition && version.time_ns < last.time_ns) {
        last.dropped = skipped + 1;
        ++resources_.updates_conflated;
        return;
      }
    }
    ++kept.updates;
    AppendBytesField(v1::SubscribeResponse::kUpdatesFieldNumber, WithSkipped(update, skipped),
                     kept.bytes);
  });
  return std::make_shared<Chunk>(std::move(kept), resources_.buffered_bytes);
}

}  // namespace tickgate::dispatch
