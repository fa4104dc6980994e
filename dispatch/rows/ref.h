// A shared pointer whose count is in the object. Beside std::shared_ptr it saves 8 bytes in each
// pointer and 12 in each object, and the object may be followed by bytes of its own.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace tickgate::dispatch {

// The base of what a Ref points at.
class RefCounted {
  template <typename T>
  friend class Ref;

  mutable std::atomic<uint32_t> refs_ = 0;
};

// As thread-safe as std::shared_ptr. `T` is the object's own type, and not a base of it.
template <typename T>
class Ref {
 public:
  Ref() = default;
  Ref(std::nullptr_t) {}
  // `object` is from `new`. Other Refs may have it already.
  explicit Ref(T* object) : object_(object) {
    if (object_ != nullptr) object_->refs_.fetch_add(1, std::memory_order_relaxed);
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  template <typename U>
    requires std::same_as<const U, T>
  Ref(Ref<U> other) : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr && object_->refs_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      delete object_;
    }
  }

  T* get() const { return object_; }
  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }
  friend bool operator==(const Ref& a, const Ref& b) = default;

 private:
  template <typename U>
  friend class Ref;

  T* object_ = nullptr;
};

}  // namespace tickgate::dispatch
