#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

namespace tickgate::dispatch {

// An immutable string in 8 bytes, where std::string takes 32. Up to 7 characters, which is most
// symbols, are held in place, and more go on the heap.
class SmallString {
 public:
  explicit SmallString(std::string_view text) {
    const size_t size = text.size();
    if (size < sizeof(Bytes)) {
      bytes_[0] = static_cast<char>((size * 2) + 1);
      text.copy(&bytes_[1], size);
      return;
    }
    char* const block = new char[sizeof(size) + size];
    std::memcpy(block, &size, sizeof(size));
    text.copy(block + sizeof(size), size);
    bytes_ = std::bit_cast<Bytes>(block);
  }
  SmallString(const SmallString& other) : SmallString(other.view()) {}
  SmallString(SmallString&& other) noexcept : bytes_(std::exchange(other.bytes_, kEmpty)) {}
  SmallString& operator=(SmallString other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~SmallString() {
    if (!in_place()) delete[] block();
  }

  // Valid until this is moved.
  std::string_view view() const {
    if (in_place()) return {&bytes_[1], static_cast<size_t>(bytes_[0] / 2)};
    size_t size = 0;
    std::memcpy(&size, block(), sizeof(size));
    return {block() + sizeof(size), size};
  }
  // With an estimate of what the allocator spends.
  int64_t heap_bytes() const { return in_place() ? 0 : std::ssize(view()) + 24; }

 private:
  // Either twice the size plus one and then the characters, or the address of a block that has the
  // size and the characters. An address is even, and its lowest byte comes first.
  using Bytes = std::array<char, sizeof(char*)>;
  static_assert(std::endian::native == std::endian::little);
  static constexpr Bytes kEmpty = {1};

  bool in_place() const { return (bytes_[0] & 1) != 0; }
  char* block() const { return std::bit_cast<char*>(bytes_); }

  alignas(char*) Bytes bytes_ = kEmpty;
};

}  // namespace tickgate::dispatch
