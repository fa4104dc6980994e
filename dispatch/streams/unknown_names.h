#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "base/wire.h"
#include "dispatch/shapes/chunk.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {

// A symbol or a field that has not been seen lately may still have a past, so its notice waits
// until that has been read. Not thread-safe.
class UnknownNames {
 public:
  // An update can have passed only if it has the `tested` fields, whether or not it shows them.
  explicit UnknownNames(std::vector<std::string> tested) : tested_(std::move(tested)) {}

  void Add(const std::vector<v1::Notice>& notices) {
    for (const v1::Notice& notice : notices) {
      (!notice.topic().empty()  ? topics_[notice.topic()]
       : notice.field().empty() ? symbols_[notice.symbol()]
                                : fields_[notice.field()]) = notice;
    }
  }
  // Withdraws the notices of the names that an update here has.
  void OnSent(const Chunk& chunk) {
    using v1::Update;
    WireReader updates(chunk.contents().bytes);
    for (WireField update; !(symbols_.empty() && fields_.empty()) && updates.Next(update);) {
      bool tested = true;
      WireReader fields(update.bytes);
      for (WireField field; fields.Next(field);) {
        if (field.number == Update::kSymbolFieldNumber) symbols_.erase(field.bytes);
        if (field.number == Update::kFieldsFieldNumber)
          fields_.erase(ReadMapEntry(field.bytes).key);
        tested &= field.number != Update::kDeletedFieldNumber &&
                  field.number != Update::kDecodeErrorFieldNumber &&
                  field.number != Update::kLeftViewFieldNumber;
      }
      if (!tested) continue;
      for (const std::string& name : tested_) fields_.erase(name);
    }
  }
  std::vector<v1::Notice> Take() {
    std::vector<v1::Notice> notices;
    for (Notices* kind : {&topics_, &symbols_, &fields_}) {
      for (auto& [name, notice] : std::exchange(*kind, {})) notices.push_back(std::move(notice));
    }
    return notices;
  }

 private:
  using Notices = absl::btree_map<std::string, v1::Notice>;

  const std::vector<std::string> tested_;
  Notices topics_;  // Never withdrawn.
  Notices symbols_;
  Notices fields_;
};

}  // namespace tickgate::dispatch
