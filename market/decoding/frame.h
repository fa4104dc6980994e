// How a record names the schema that it was written with.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tickgate::market {

// Confluent's serializers write a zero and 4 bytes of id, or a one and 16 bytes of GUID, and for
// Protobuf the indexes of the message. That comes before the payload, or in a header.
struct Frame {
  std::string_view id;
  std::string_view body;
  std::optional<std::string_view> indexes;  // Of a header. Otherwise they begin the body.

  // Whether the body needs no schema, by its look.
  bool HoldsJson() const;
};

// A header travels inside the gateway, and into checkpoints and the cache, as a prefix of the
// value: this mark, a byte for its size, and the header. No UTF-8, frame or Protobuf begins like
// the mark.
inline constexpr std::string_view kHeaderMark = "\xFF\xFFtg";
inline constexpr size_t kMaxHeaderBytes = 255;

// A value that itself begins with the mark must be given a header too, if only an empty one.
void FoldHeader(std::string_view header, std::string_view value, std::string& out);
inline bool HasFoldedHeader(std::string_view value) {
  return value.size() > kHeaderMark.size() && value.starts_with(kHeaderMark);
}
// The producer's bytes.
std::string_view WithoutHeader(std::string_view value);

std::optional<Frame> FindFrame(std::string_view value);

}  // namespace tickgate::market
