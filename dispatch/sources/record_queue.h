#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <list>
#include <optional>
#include <string>

#include "kafka/record.h"
#include "market/occ.h"

namespace tickgate::dispatch {

// Copies of one partition's records, first in and first out, in pages. Not thread-safe.
class RecordQueue {
 public:
  struct Item {
    kafka::Record record;  // Valid until the next change.
    std::optional<market::Contract> contract;
  };

  bool empty() const { return pages_.empty(); }
  // The memory that it takes.
  int64_t bytes() const { return bytes_; }
  // By how much Push would raise that.
  int64_t Growth(const kafka::Record& record, int64_t page_bytes) const {
    const size_t size = SizeOf(record);
    if (!empty() && pages_.back().size() + size <= pages_.back().capacity()) return 0;
    return std::max(static_cast<int64_t>(size), page_bytes);
  }

  void Push(const kafka::Record& record, const market::Contract* contract, int64_t page_bytes) {
    if (const int64_t growth = Growth(record, page_bytes)) {
      pages_.emplace_back().reserve(growth);
      bytes_ += static_cast<int64_t>(pages_.back().capacity());
    }
    const Header header{record.offset,
                        record.time_ns,
                        record.epoch,
                        static_cast<uint32_t>(record.key.size()),
                        static_cast<uint32_t>(record.value.size()),
                        record.tombstone,
                        contract != nullptr};
    std::string& page = pages_.back();
    page.append(reinterpret_cast<const char*>(&header), sizeof(header));
    page.append(record.key).append(record.value);
    if (contract != nullptr)
      page.append(reinterpret_cast<const char*>(contract), sizeof(*contract));
  }
  Item front() const { return Read(pages_.front().data() + taken_); }
  void Pop(const Item& front) {
    taken_ += SizeOf(front.record) - (front.contract ? 0 : sizeof(market::Contract));
    if (taken_ < pages_.front().size()) return;
    bytes_ -= static_cast<int64_t>(pages_.front().capacity());
    pages_.pop_front();
    taken_ = 0;
  }
  // Drops the newest page, unless it is the only one. Returns the position of its first record.
  std::optional<kafka::Position> DropPage() {
    if (pages_.size() < 2) return std::nullopt;
    const kafka::Record first = Read(pages_.back().data()).record;
    bytes_ -= static_cast<int64_t>(pages_.back().capacity());
    pages_.pop_back();
    return kafka::Position{first.offset, first.epoch};
  }

 private:
  struct Header {
    int64_t offset;
    int64_t time_ns;
    int32_t epoch;
    uint32_t key_bytes;
    uint32_t value_bytes;
    bool tombstone;
    bool has_contract;
  };

  // With a contract.
  static size_t SizeOf(const kafka::Record& record) {
    return sizeof(Header) + record.key.size() + record.value.size() + sizeof(market::Contract);
  }
  static Item Read(const char* at) {
    Header header{};
    std::memcpy(&header, at, sizeof(header));
    const char* const key = at + sizeof(header);
    const char* const value = key + header.key_bytes;
    Item item{{header.offset,
               header.time_ns,
               header.epoch,
               header.tombstone,
               {key, header.key_bytes},
               {value, header.value_bytes}}};
    if (header.has_contract) {
      std::memcpy(&item.contract.emplace(), value + header.value_bytes, sizeof(market::Contract));
    }
    return item;
  }

  std::list<std::string> pages_;
  size_t taken_ = 0;  // Of the first page.
  int64_t bytes_ = 0;
};

}  // namespace tickgate::dispatch
