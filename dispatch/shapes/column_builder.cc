#include "dispatch/shapes/column_builder.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

namespace tickgate::dispatch {
namespace {

// A tag and the longest length.
constexpr size_t kFramingBytes = 6;

size_t ValueBits(v1::ColumnType type) {
  switch (type) {
    case v1::COLUMN_TYPE_BOOL:
      return 1;
    case v1::COLUMN_TYPE_INT64:
    case v1::COLUMN_TYPE_DOUBLE:
    case v1::COLUMN_TYPE_TIMESTAMP:
      return 64;
    default:
      return 32;  // An int32 value, index or offset.
  }
}

bool HasOffsets(v1::ColumnType type) {
  return type == v1::COLUMN_TYPE_STRING || type == v1::COLUMN_TYPE_JSON ||
         type == v1::COLUMN_TYPE_BINARY;
}

template <typename T>
void Store(std::string& buffer, size_t index, uint64_t value) {
  const auto narrowed = static_cast<T>(value);
  std::memcpy(buffer.data() + (index * sizeof(T)), &narrowed, sizeof(T));
}

template <typename T, typename Cells>
void WriteValues(const Cells& cells, size_t rows, std::string& buffer) {
  buffer.resize(rows * sizeof(T));
  for (const auto& cell : cells) Store<T>(buffer, cell.row, cell.value);
}

template <typename Cells, typename Predicate>
void WriteBits(const Cells& cells, size_t rows, Predicate is_set, std::string& buffer) {
  buffer.resize((rows + 7) / 8);
  for (const auto& cell : cells) {
    char& byte = buffer[cell.row / 8];
    if (is_set(cell)) byte = static_cast<char>(byte | (1 << (cell.row % 8)));
  }
}

}  // namespace

size_t ColumnBuilder::HeaderBytes() const {
  // The column, its name and three buffers are framed. The rest is `type`, `open_field`, the extra
  // offset and the padding of two bitmaps.
  return name_.size() + (5 * kFramingBytes) + 10;
}

size_t ColumnBuilder::BitsPerRow() const { return ValueBits(type_) + 1; }

size_t ColumnBuilder::Set(uint32_t row, uint64_t bits, std::string_view bytes) {
  size_t added = 0;
  if (type_ == v1::COLUMN_TYPE_DICTIONARY) {
    const auto [entry, is_new] = dictionary_.try_emplace(bytes, strings_.size());
    bits = entry->second;
    if (is_new) {
      strings_.push_back(bytes);
      added = bytes.size() + kFramingBytes;
    }
  } else if (HasOffsets(type_)) {
    bits = strings_.size();
    strings_.push_back(bytes);
    added = bytes.size();
  }
  if (EndsAt(row)) cells_.pop_back();
  cells_.push_back({row, bits});
  return added;
}

void ColumnBuilder::Write(uint32_t rows, v1::Column& column) const {
  const std::span cells(cells_.begin(), std::ranges::lower_bound(cells_, rows, {}, &Cell::row));
  column.set_name(name_);
  column.set_type(type_);
  column.set_open_field(open_field_);
  if (cells.size() < rows) {
    WriteBits(cells, rows, [](const Cell&) { return true; }, *column.mutable_validity());
  }

  std::string& data = *column.mutable_data();
  if (HasOffsets(type_)) {
    std::string& offsets = *column.mutable_offsets();
    offsets.resize((size_t{rows} + 1) * sizeof(int32_t));
    auto cell = cells.begin();
    for (uint32_t row = 0; row < rows; ++row) {
      if (cell != cells.end() && cell->row == row) data.append(strings_[(cell++)->value]);
      Store<int32_t>(offsets, row + 1, data.size());
    }
  } else if (type_ == v1::COLUMN_TYPE_BOOL) {
    WriteBits(cells, rows, [](const Cell& cell) { return cell.value != 0; }, data);
  } else if (ValueBits(type_) == 64) {
    WriteValues<uint64_t>(cells, rows, data);
  } else {
    WriteValues<uint32_t>(cells, rows, data);
  }

  if (type_ == v1::COLUMN_TYPE_DICTIONARY) {
    uint64_t used = 0;
    for (const Cell& cell : cells) used = std::max(used, cell.value + 1);
    for (const std::string_view word : std::span(strings_).first(used)) column.add_dictionary(word);
  }
}

}  // namespace tickgate::dispatch
