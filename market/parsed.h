// The outcome of reading one value. Unlike a Status, a failure allocates nothing.
#pragma once

#include <optional>

namespace tickgate::market {

// With neither member set, the producer wrote one of the forms of "no value".
template <typename T>
struct Parsed {
  std::optional<T> value;
  const char* problem = nullptr;  // The cause and the remedy, in static storage.
};

}  // namespace tickgate::market
