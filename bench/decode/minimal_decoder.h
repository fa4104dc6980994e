// The yardstick for what tolerance costs: a tbbo decoder that has none.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "market/encoder.h"

namespace tickgate::bench {

// Goes from simdjson On Demand straight to protobuf bytes. It knows the main spellings in lower
// case, JSON numbers, and other members that are integers, and checks nothing that it need not.
class MinimalDecoder {
 public:
  MinimalDecoder();
  ~MinimalDecoder();

  // Throws on any other form.
  void Append(std::string_view topic, const market::Input& input, std::string& out);

 private:
  struct Scratch;
  std::unique_ptr<Scratch> scratch_;
};

}  // namespace tickgate::bench
