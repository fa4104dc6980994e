#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "dispatch/shapes/condition.h"

namespace tickgate::dispatch {

// A request's `where` and `select`. It works on typed updates, so it knows nothing of payloads.
// Immutable, and equal ones are one object.
class View {
 public:
  static constexpr int kMaxConditions = 32;
  static constexpr int kMaxValues = 10'000;
  static constexpr int kMaxSelected = 1'000;
  static constexpr size_t kMaxNameBytes = 256;

  // Null if the request has neither. InvalidArgument if it is malformed or past a limit.
  static absl::StatusOr<std::shared_ptr<const View>> Of(const v1::SubscribeRequest& request,
                                                        bool rows_leave);

  // That of no other view, past or present.
  uint64_t id() const { return id_; }
  std::span<const Condition> conditions() const { return conditions_; }
  // Whether it tests each row's latest record, and owes left_view. Otherwise it tests every record.
  bool rows_leave() const { return rows_leave_; }
  bool selects() const { return !selected_.empty(); }
  // All that it names, sorted.
  std::vector<std::string> Names() const;

  // These take an element of SubscribeResponse.updates, as the encoder writes it.

  bool Passes(market::Kind kind, std::string_view typed) const;
  // Each overwrites `out` with such an element.
  void Select(market::Kind kind, std::string_view typed, std::string& out) const;
  static void Leave(std::string_view element, std::string& out);

 private:
  View() = default;
  static absl::StatusOr<std::unique_ptr<View>> Parse(const v1::SubscribeRequest& request);

  uint64_t id_ = 0;
  std::vector<Condition> conditions_;
  bool rows_leave_ = false;
  absl::flat_hash_set<std::string> selected_;
  // By kind, a bit for each number in its body.
  std::array<uint64_t, static_cast<size_t>(market::Kind::kFields) + 1> selected_numbers_{};
};

}  // namespace tickgate::dispatch
