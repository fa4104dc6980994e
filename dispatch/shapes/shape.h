#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "dispatch/topics/catalog.h"
#include "market/encoder.h"

namespace tickgate::dispatch {

// What a stream wants done to a record. Work on a record is done once for all equal shapes.
struct Shape {
  enum class Body : uint8_t { kTyped, kRaw };

  // Whether it reads the payload, which is most of the work.
  bool decodes() const { return body == Body::kTyped; }
  // Appends the record's update, as an element of SubscribeResponse.updates.
  market::Decoded Append(const Topic& topic, const market::Input& input, market::Encoder& encoder,
                         std::string& out) const {
    return decodes() ? encoder.AppendTyped(topic.schema, input, out)
                     : market::Encoder::AppendRaw(topic.schema, input, out);
  }

  bool operator==(const Shape&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Shape& shape) {
    return Hash::combine(std::move(hash), shape.body);
  }

  Body body = Body::kTyped;
};

}  // namespace tickgate::dispatch
