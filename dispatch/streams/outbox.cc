#include "dispatch/streams/outbox.h"

#include <utility>

namespace tickgate::dispatch {

void Outbox::Push(ChunkRef chunk) {
  bytes_ += chunk->weight();
  items_.emplace_back(std::move(chunk));
}

void Outbox::Push(const Chunks& chunks) {
  for (const ChunkRef& chunk : chunks) Push(chunk);
}

void Outbox::PushRows(std::shared_ptr<Source> rows) {
  rows_.push_back(std::move(rows));
  items_.emplace_back(NextRows{});
}

void Outbox::PushLate(const event::Late& late) {
  for (auto item = items_.begin(); !rows_.empty() && item != items_.end(); ++item) {
    if (!std::holds_alternative<NextRows>(*item)) continue;
    item = std::next(items_.emplace(item, std::make_unique<Event>(late)));
  }
  Push(Event(late));
}

void Outbox::Clear() {
  for (const auto& rows : rows_) rows->Close();
  rows_.clear();
  items_.clear();
  bytes_ = 0;
}

std::optional<Event> Outbox::Take(int64_t& room, std::vector<ChunkRef>& out) {
  for (; !items_.empty(); items_.pop_front()) {
    if (auto* chunk = std::get_if<ChunkRef>(&items_.front())) {
      if ((*chunk)->weight() > room && !out.empty()) break;
      room -= (*chunk)->weight();
      bytes_ -= (*chunk)->weight();
      out.push_back(std::move(*chunk));
    } else if (auto* event = std::get_if<std::unique_ptr<Event>>(&items_.front())) {
      Event taken = std::move(**event);
      items_.pop_front();
      return taken;
    } else {
      std::optional<Event> end = rows_.front()->Take(room, out);
      if (!end || !std::holds_alternative<event::SnapshotEnd>(*end)) return end;
      rows_.front()->Close();
      rows_.erase(rows_.begin());
    }
  }
  return std::nullopt;
}

}  // namespace tickgate::dispatch
