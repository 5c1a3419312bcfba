#pragma once

#include <concepts>
#include <cstdlib>
#include <string>
#include <utility>
#include <variant>

#include "probedyn/core/status.hpp"

namespace probedyn {

/// A status with a message that names the cause. Calls on a real-time path return a bare Status instead.
struct [[nodiscard]] Outcome {
  Status status = Status::ok;
  std::string message;

  Outcome() = default;
  Outcome(Status code) : status(code), message(code == Status::ok ? "" : describe(code)) {}
  Outcome(Status code, std::string text) : status(code), message(std::move(text)) {}

  explicit operator bool() const { return status == Status::ok; }
};

/// A value, or the reason why there is none. Reading the value of a failure aborts, in every build.
template <std::move_constructible T>
class [[nodiscard]] Result {
 public:
  Result(T value) : content_(std::in_place_index<0>, std::move(value)) {}
  Result(Outcome failure) : content_(std::in_place_index<1>, std::move(failure)) {}
  Result(Status status) : Result(Outcome(status)) {}
  Result(Status status, std::string message) : Result(Outcome(status, std::move(message))) {}

  explicit operator bool() const { return content_.index() == 0; }
  Status status() const { return *this ? Status::ok : std::get_if<1>(&content_)->status; }
  std::string message() const { return outcome().message; }
  Outcome outcome() const { return *this ? Outcome() : *std::get_if<1>(&content_); }

  T& operator*() & { return *operator->(); }
  const T& operator*() const& { return *operator->(); }
  T operator*() && { return std::move(*operator->()); }
  T* operator->() { return present(std::get_if<0>(&content_)); }
  const T* operator->() const { return present(std::get_if<0>(&content_)); }

 private:
  template <class U>
  static U* present(U* value) {
    if (value == nullptr) std::abort();
    return value;
  }

  std::variant<T, Outcome> content_;
};

}  // namespace probedyn
