#pragma once

#include <cstdint>
#include <vector>

#include "bench/tools/control.h"
#include "bench/tools/feed.h"
#include "bench/tools/ledger.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::bench {

// What one client asks for, and the rows of the feed that this should give it.
struct Selection {
  v1::SubscribeRequest request;
  std::vector<int32_t> rows;  // Empty for all.
  Terms terms;
};

// On `topic=` (empty for every topic), and raw with `raw=1`:
//   by default      all symbols
//   pick=N          N symbols picked uniformly; of the chain, N adjacent strikes of one expiry
//   pick=N quiet=1  N symbols that never trade
//   row=N           the symbol of that rank
//   where=1         of all symbols, about 0.2% of the records, by a threshold of the client's own
// With any of those:
//   alike=1         every client asks as the first does
//   snapshot=1      of the chain, whose latest round must begin at `first`
//   table=1         with snapshot=1: conflated and in columns, as Python's table() asks
Selection Select(const Arguments& arguments, const Feed& feed, int client);

}  // namespace tickgate::bench
