#include "dispatch/shapes/delivery.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "dispatch/shapes/sieve.h"

namespace tickgate::dispatch {
namespace {

constexpr size_t kLargeUpdateBytes = size_t{4} << 10;

struct Outcome {
  void Add(uint32_t i, bool passed, bool passes) {
    if (!passed && !passes) return;
    entries.push_back(i);
    if (!passes) return moves.push_back(Move::kLeaves);
    moves.push_back(passed ? Move::kStays : Move::kEnters);
  }

  std::vector<uint32_t> entries;
  std::vector<Move> moves;
};

// Whether `i` is the first of `rest`, which then loses it.
bool TakeIf(uint32_t i, Entries& rest) {
  if (rest.empty() || rest.front() != i) return false;
  rest.remove_prefix(1);
  return true;
}

Outcome Compare(Entries passed, Entries passing) {
  Outcome outcome;
  while (!passed.empty() || !passing.empty()) {
    const uint32_t i = std::min(passed.empty() ? UINT32_MAX : passed.front(),
                                passing.empty() ? UINT32_MAX : passing.front());
    outcome.Add(i, TakeIf(i, passed), TakeIf(i, passing));
  }
  return outcome;
}

Outcome Track(const Batch& batch, Entries entries, Entries passing, RowsInView& rows) {
  Outcome outcome;
  for (const uint32_t i : entries) {
    const Batch::Entry& entry = batch.entries()[i];
    const bool passes = TakeIf(i, passing);
    if (entry.tombstone && entry.partition->topic->has_contracts() &&
        batch.contract(i) == nullptr) {
      rows.Clear(*entry.partition->topic, batch.symbol(entry));
    }
    outcome.Add(i,
                rows.Exchange(*entry.partition->topic, batch.symbol(entry), batch.contract(i),
                              passes && !entry.tombstone),
                passes);
  }
  return outcome;
}

}  // namespace

struct Delivery::Sifting {
  explicit Sifting(Delivery& of)
      : now(of.batch_,
            [&of](uint32_t i) { return of.encodings_.Get(i, Body::kTyped, of.encoder_); }),
        before(of.batch_, [this, &of](uint32_t i) {
          replaced.resize(of.batch_.entries().size());
          auto& [start, end] = replaced[i];
          if (end == 0) {
            start = replaced_bytes.size();
            of.before_(i, replaced_bytes);
            end = replaced_bytes.size();
          }
          return std::string_view(replaced_bytes).substr(start, end - start);
        }) {}

  Sieve now;
  Sieve before;
  std::string replaced_bytes;
  std::vector<std::pair<size_t, size_t>> replaced;  // By entry, where its bytes are.
  std::deque<Outcome> outcomes;
  struct Shared {
    const Outcome* passing = nullptr;
    const Outcome* live = nullptr;  // If rows leave.
  };
  absl::flat_hash_map<std::pair<const View*, Entries>, Shared> shared;
};

Delivery::Delivery(const Batch& batch, Encodings& encodings, market::Encoder& encoder,
                   Budget& budget, Times times, Before before)
    : batch_(batch),
      encodings_(encodings),
      encoder_(encoder),
      budget_(budget),
      times_(times),
      before_(std::move(before)) {}

Delivery::~Delivery() = default;

Sifted Delivery::Filter(const Shape& shape, Entries entries, RowsInView* rows) {
  if (sifting_ == nullptr) sifting_ = std::make_unique<Sifting>(*this);
  const View& view = *shape.view();
  const auto keep = [&](Outcome one) { return &sifting_->outcomes.emplace_back(std::move(one)); };
  auto& [passing, live] = sifting_->shared[{&view, entries}];
  if (passing == nullptr) passing = keep({sifting_->now.Passing(view, entries)});
  const Outcome* outcome = passing;
  if (view.rows_leave() && rows != nullptr) {
    outcome = keep(Track(batch_, entries, passing->entries, *rows));
  } else if (view.rows_leave()) {
    if (live == nullptr)
      live = keep(Compare(sifting_->before.Passing(view, entries), passing->entries));
    outcome = live;
  }
  return {outcome->entries, outcome->moves};
}

void Delivery::ForEachInView(absl::FunctionRef<void(uint32_t)> visit) const {
  if (sifting_ == nullptr) return;
  for (const auto& [key, shared] : sifting_->shared) {
    if (key.first->rows_leave()) std::ranges::for_each(shared.passing->entries, visit);
  }
}

std::string_view Delivery::UpdateOf(const Shape& shape, uint32_t i, Move move) {
  if (move == Move::kLeaves) {
    View::Leave(encodings_.Get(i, Body::kTyped, encoder_), rewritten_);
    return rewritten_;
  }
  const std::string_view whole = encodings_.Get(i, shape.body(), encoder_);
  if (!shape.selects()) return whole;
  shape.view()->Select(batch_.entries()[i].partition->topic->kind(), whole, rewritten_);
  return rewritten_;
}

const Chunks& Delivery::Pack(const Shape& shape, Sifted sifted) {
  const uint64_t id = shape.id();
  const auto [packed, is_new] = packed_.try_emplace({id, sifted.entries, sifted.moves});
  if (!is_new) return packed->second;

  ChunkPacker packer(budget_, times_, sifted.entries.size());
  for (size_t n = 0; n < sifted.entries.size(); ++n) {
    const uint32_t i = sifted.entries[n];
    const Batch::Entry& entry = batch_.entries()[i];
    const PartitionPosition position{entry.partition, {entry.offset + 1, entry.epoch}};
    const std::string_view update = UpdateOf(shape, i, sifted.move(n));
    if (update.size() < kLargeUpdateBytes) {
      packer.Add(update);
      packer.Add(position);
      continue;
    }
    ChunkRef& large = large_[{id, i}];
    if (large == nullptr) {
      large = std::make_shared<Chunk>(Chunk::Contents{std::string(update), 1, {position}, times_},
                                      budget_);
    }
    packer.Add(large);
  }
  return packed->second = std::move(packer).Finish();
}

}  // namespace tickgate::dispatch
