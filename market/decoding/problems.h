// What is wrong with one record: its faults, and the text of its decode_error.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "market/input.h"

namespace tickgate::market {

inline constexpr std::string_view kRepeated = "given twice with different values; write it once";

class Problems {
 public:
  // The text never exceeds this, however bad the record.
  static constexpr size_t kMaxBytes = 4096;

  Faults faults() const { return faults_; }
  const std::string& text() const { return text_; }

  // For a fault that is counted, but costs the client nothing.
  void Count(Fault fault) { faults_ |= Bit(fault); }
  // `message` is one line of valid UTF-8. One that is there already is not added again.
  void Add(Fault fault, std::string_view message);
  void AddMember(std::string_view name, std::string_view problem, Fault fault = Fault::kBadMember);

 private:
  Faults faults_ = 0;
  int count_ = 0;
  std::string text_;
};

// The start of any bytes, as printable ASCII in quotes.
std::string Excerpt(std::string_view bytes);

}  // namespace tickgate::market
