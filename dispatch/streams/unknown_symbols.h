#pragma once

#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "base/wire.h"
#include "dispatch/shapes/chunk.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {

// A symbol that has no row may still have a past, so its notice waits until that has been read.
// Not thread-safe.
class UnknownSymbols {
 public:
  void Add(const std::vector<v1::Notice>& notices) {
    for (const v1::Notice& notice : notices) notices_[notice.symbol()] = notice;
  }
  // Withdraws the notices of the symbols that have an update here.
  void OnSent(const Chunk& chunk) {
    WireReader updates(chunk.contents().bytes);
    for (WireField update; !notices_.empty() && updates.Next(update);) {
      WireReader fields(update.bytes);
      for (WireField field; fields.Next(field);) {
        if (field.number == v1::Update::kSymbolFieldNumber) notices_.erase(field.bytes);
      }
    }
  }
  std::vector<v1::Notice> Take() {
    std::vector<v1::Notice> notices;
    for (auto& [symbol, notice] : notices_) notices.push_back(std::move(notice));
    notices_.clear();
    return notices;
  }

 private:
  absl::btree_map<std::string, v1::Notice> notices_;
};

}  // namespace tickgate::dispatch
