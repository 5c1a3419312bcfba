#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "probedyn/core/result.hpp"
#include "probedyn/core/types.hpp"
#include "probedyn/core/wording.hpp"

namespace probedyn::detail {

/// A first pass over JSON text. It finds a syntax error's position without exceptions, and refuses a repeated
/// top-level key, and nesting or objects so large that building the document would be slow.
class JsonScreen final : public nlohmann::ordered_json::json_sax_t {
 public:
  std::string problem;

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(std::size_t) override { return descend(); }
  bool start_array(std::size_t) override { return descend(); }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }
  bool key(string_t& name) override {
    if (++keys_ > 10'000) return refuse("it has more than 10000 keys");
    return depth_ > 1 || top_keys_.insert(name).second || refuse("the key \"" + name + "\" appears twice");
  }
  bool parse_error(std::size_t, const std::string&, const nlohmann::ordered_json::exception& error) override {
    const std::string text = error.what();
    return refuse(text.substr(text.find(' ') + 1, 300));  // after the library's error code
  }

 private:
  bool descend() { return ++depth_ <= 64 || refuse("it is nested more than 64 deep"); }
  bool refuse(std::string why) {
    problem = std::move(why);
    return false;
  }

  int depth_ = 0;
  int keys_ = 0;
  std::set<std::string> top_keys_;
};

/// Reads a file or a pipe of at most `max_bytes`.
inline Result<std::string> read_text(const std::filesystem::path& path, std::uintmax_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (char chunk[4096]; file && text.size() <= max_bytes;)
    text.append(chunk, static_cast<std::size_t>(file.read(chunk, sizeof chunk).gcount()));
  if (text.size() > max_bytes)
    return {Status::too_large, "the file is larger than " + std::to_string(max_bytes >> 20) + " MiB"};
  if (!file.eof()) return {Status::io_error, "the file does not exist or cannot be read"};
  return text;
}

inline Result<nlohmann::ordered_json> parse_json(const std::string& text) {
  JsonScreen screen;
  if (!nlohmann::ordered_json::sax_parse(text, &screen)) return {Status::parse_error, screen.problem};
  return nlohmann::ordered_json::parse(text, nullptr, false);
}

inline Result<nlohmann::ordered_json> read_json(const std::filesystem::path& path, std::uintmax_t max_bytes) {
  const Result<std::string> text = read_text(path, max_bytes);
  return text ? parse_json(*text) : text.outcome();
}

/// Typed access to the keys of one object. The first failure is kept, and a failed read gives an empty value.
class JsonFields {
 public:
  using Json = nlohmann::ordered_json;

  explicit JsonFields(const Json& object) : object_(object) {}

  const Outcome& outcome() const { return outcome_; }
  bool has(const std::string& key) const { return object_.contains(key); }

  void fail(Status status, std::string message) {
    if (outcome_) outcome_ = {status, std::move(message)};
  }

  void allow_only(std::initializer_list<std::string_view> keys) {
    std::string known;
    for (const std::string_view key : keys) known.append(known.empty() ? "" : ", ").append(key);
    for (const auto& item : object_.items()) {
      if (std::find(keys.begin(), keys.end(), item.key()) == keys.end())
        fail(Status::parse_error, "unknown key \"" + item.key() + "\"; the keys are " + known);
    }
  }

  double positive(const std::string& key) {
    const Json& value = at(key);
    if (value.is_number() && value.get<double>() > 0) return value.get<double>();
    fail(Status::invalid_option, key + " must be a positive number");
    return 1;
  }

  std::vector<double> list(const std::string& key) {
    if (is_numbers(at(key))) return at(key).get<std::vector<double>>();
    fail(Status::parse_error, key + " must be an array of numbers");
    return {};
  }

  bool flag(const std::string& key) {
    if (at(key).is_boolean()) return at(key).get<bool>();
    fail(Status::parse_error, key + " must be true or false");
    return false;
  }

  Index whole(const std::string& key) {
    if (is_whole(at(key))) return at(key).get<Index>();
    fail(Status::parse_error, key + " must be a whole number below a billion");
    return 0;
  }

  std::vector<Index> wholes(const std::string& key) {
    if (is_array_of(at(key), is_whole)) return at(key).get<std::vector<Index>>();
    fail(Status::parse_error, key + " must be an array of whole numbers below a billion");
    return {};
  }

  std::vector<std::string> texts(const std::string& key) {
    if (is_array_of(at(key), [](const Json& x) { return x.is_string(); }))
      return at(key).get<std::vector<std::string>>();
    fail(Status::parse_error, key + " must be an array of strings");
    return {};
  }

  /// The place in `words` of the key's string.
  std::size_t choice(const std::string& key, const std::vector<std::string>& words) {
    for (std::size_t k = 0; k < words.size(); ++k) {
      if (at(key) == words[k]) return k;
    }
    fail(Status::parse_error, key + " must be one of " + joined(words, ", "));
    return 0;
  }

  Json object(const std::string& key) {
    if (at(key).is_object()) return at(key);
    fail(Status::parse_error, key + " must be an object");
    return {};
  }

  /// A row-major nested array. A bare number is a 1 x 1 matrix, as MATLAB writes one.
  Eigen::MatrixXd matrix(const std::string& key) {
    const Json& rows = at(key);
    if (rows.is_number()) return Eigen::MatrixXd::Constant(1, 1, rows.get<double>());
    if (!rows.is_array() || rows.empty() || !std::all_of(rows.begin(), rows.end(), is_numbers)) {
      fail(Status::parse_error,
           key + " must be an array of rows of finite numbers, such as [[1, 0], [0, 1]]");
      return {};
    }
    const std::size_t width = rows[0].size();
    if (width == 0 ||
        std::any_of(rows.begin(), rows.end(), [&](const Json& row) { return row.size() != width; })) {
      fail(Status::wrong_size, "the rows of " + key + " are empty or differ in length");
      return {};
    }
    Eigen::MatrixXd result(rows.size(), width);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (std::size_t j = 0; j < width; ++j) result(i, j) = rows[i][j].get<double>();
    }
    return result;
  }

 private:
  static bool is_array_of(const Json& value, bool (*is_entry)(const Json&)) {
    return value.is_array() && std::all_of(value.begin(), value.end(), is_entry);
  }

  static bool is_numbers(const Json& value) {
    return is_array_of(value, [](const Json& x) { return x.is_number(); });
  }

  static bool is_whole(const Json& value) {
    return value.is_number() && std::abs(value.get<double>()) < 1e9 &&
           value.get<double>() == std::floor(value.get<double>());
  }

  const Json& at(const std::string& key) {
    if (has(key)) return object_[key];
    fail(Status::parse_error, "the key " + key + " is missing");
    return missing_;
  }

  const Json& object_;
  Json missing_;
  Outcome outcome_;
};

}  // namespace probedyn::detail

namespace probedyn {

/// A matrix as a row-major nested array.
inline nlohmann::ordered_json matrix_to_json(const Eigen::MatrixXd& matrix) {
  auto rows = nlohmann::ordered_json::array();
  for (Index i = 0; i < matrix.rows(); ++i) {
    auto& row = rows.emplace_back(nlohmann::ordered_json::array());
    for (Index j = 0; j < matrix.cols(); ++j) row.push_back(matrix(i, j));
  }
  return rows;
}

}  // namespace probedyn
