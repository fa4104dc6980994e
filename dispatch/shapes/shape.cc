#include "dispatch/shapes/shape.h"

#include <utility>

#include "dispatch/shapes/view.h"

namespace tickgate::dispatch {

Shape::Shape(Body body, std::shared_ptr<const View> view)
    : body_(body), id_(static_cast<uint64_t>(body)), view_(std::move(view)) {
  if (view_ == nullptr) return;
  filters_ = !view_->conditions().empty();
  rows_leave_ = view_->rows_leave();
  selects_ = view_->selects();
  if (selects_) id_ |= view_->id() << 8;
}

}  // namespace tickgate::dispatch
