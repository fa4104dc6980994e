#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "dispatch/topics/catalog.h"
#include "market/encoder.h"

namespace tickgate::dispatch {

class View;

// A whole record's update is encoded once for each of these that is wanted.
enum class Body : uint8_t { kTyped, kRaw };
inline constexpr std::array kBodies = {Body::kTyped, Body::kRaw};

// Appends the record's update, as an element of SubscribeResponse.updates.
inline market::Decoded AppendUpdate(Body body, const Topic& topic, const market::Input& input,
                                    market::Encoder& encoder, std::string& out) {
  return body == Body::kTyped ? encoder.AppendTyped(topic.schema, input, out)
                              : market::Encoder::AppendRaw(topic.schema, input, out);
}

// What a stream wants done to a record. Work on a record is done once for all equal shapes.
class Shape {
 public:
  Shape() : Shape(Body::kTyped) {}
  explicit Shape(Body body, std::shared_ptr<const View> view = nullptr);

  Body body() const { return body_; }
  const View* view() const { return view_.get(); }  // Null if it takes all rows and columns.
  // These are the view's.
  bool filters() const { return filters_; }
  bool rows_leave() const { return rows_leave_; }
  bool selects() const { return selects_; }
  // What every record that it is offered must be encoded as.
  Body first_body() const { return filters_ ? Body::kTyped : body_; }
  // Shapes with the same id make the same update of a record that they both let through.
  uint64_t id() const { return id_; }

 private:
  Body body_;
  bool filters_ = false;
  bool rows_leave_ = false;
  bool selects_ = false;
  uint64_t id_;
  std::shared_ptr<const View> view_;
};

}  // namespace tickgate::dispatch
