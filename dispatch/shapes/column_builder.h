// Collects the values of one column and lays them out as Arrow does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {

// Values are kept sparse until Write, so memory follows the input however rare the column is.
// Every string_view passed in must outlive the builder.
class ColumnBuilder {
 public:
  ColumnBuilder(std::string_view name, v1::ColumnType type, bool open_field)
      : name_(name), type_(type), open_field_(open_field) {}

  // Once written, the column takes at most HeaderBytes(), plus BitsPerRow() for each row with or
  // without a value, plus what Set returned.
  size_t HeaderBytes() const;
  size_t BitsPerRow() const;

  // Rows may not decrease; a row's last value wins. The type decides whether `bits` or `bytes` is
  // the value. Returns the variable-length bytes that it adds.
  size_t Set(uint32_t row, uint64_t bits, std::string_view bytes);

  bool EndsAt(uint32_t row) const { return !cells_.empty() && cells_.back().row == row; }
  bool HasValueBefore(uint32_t row) const { return !cells_.empty() && cells_.front().row < row; }

  // Writes the first `rows` rows and leaves out any later ones.
  void Write(uint32_t rows, v1::Column& column) const;

 private:
  struct Cell {
    uint32_t row;
    // The value's bits, or its index in strings_.
    uint64_t value;
  };

  std::string_view name_;
  v1::ColumnType type_;
  bool open_field_;
  std::vector<Cell> cells_;
  std::vector<std::string_view> strings_;
  absl::flat_hash_map<std::string_view, uint32_t> dictionary_;
};

}  // namespace tickgate::dispatch
