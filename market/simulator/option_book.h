// Simulated option chains, priced by Black-Scholes on a volatility smile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "market/simulator/instrument.h"
#include "market/simulator/payload.h"
#include "market/simulator/random.h"

namespace tickgate::market::simulator {

class OptionBook {
 public:
  struct Snapshot {
    std::string_view root;
    std::string_view payload;
  };

  OptionBook();

  // Lists the contracts of the New York day that holds `time_ns`, unless it has already.
  void List(int64_t time_ns, Random& random);
  size_t size() const { return contracts_.size(); }

  // Quotes the next contract in turn. `instruments` are in the order of Listings().
  Snapshot Next(int64_t time_ns, std::span<const Instrument> instruments, double market,
                Random& random, Payload& payload);

 private:
  struct Series {
    size_t root = 0;
    std::string chain;
    std::string expiry;
    int64_t expires_ns = 0;
    double strike = 0;
    bool call = false;
    double popularity = 0;  // From 0 to 1; highest at the money.
    int64_t open_interest = 0;
    int64_t volume = 0;
    double last_price = 0;
    int64_t last_size = 0;
  };

  void ListExpiry(size_t root, absl::CivilDay day, Random& random);

  absl::TimeZone new_york_;
  absl::CivilDay today_;
  std::vector<Series> contracts_;
  size_t next_ = 0;
};

}  // namespace tickgate::market::simulator
