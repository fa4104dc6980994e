#include "dispatch/shapes/sieve.h"

#include "base/wire.h"

namespace tickgate::dispatch {

Operand Sieve::Read(const Field& field, uint32_t i) const {
  return field.Read(batch_.entries()[i].partition->topic->kind(), FirstContents(typed_(i)));
}

std::vector<uint32_t> Sieve::Passing(const View& view, absl::Span<const uint32_t> entries) {
  std::vector<uint32_t> passing;
  for (const Condition& condition : view.conditions()) {
    const Field& field = condition.field();
    std::vector<uint32_t> next;
    if (columns_.size() == kMaxColumns && !columns_.contains(field.name())) {
      for (const uint32_t i : entries) {
        if (condition.Holds(Read(field, i))) next.push_back(i);
      }
    } else {
      const std::span column(
          columns_.try_emplace(field.name(), batch_.entries().size()).first->second);
      for (const uint32_t i : entries) {
        Operand& operand = column[i];
        if (operand.type == Operand::Type::kUnread) [[unlikely]] {
          operand = Read(field, i);
          if (!operand.text.empty()) operand.text = texts_.emplace_back(operand.text);
        }
        if (condition.Holds(operand)) next.push_back(i);
      }
    }
    entries = passing = std::move(next);
    if (passing.empty()) break;
  }
  return passing;
}

}  // namespace tickgate::dispatch
