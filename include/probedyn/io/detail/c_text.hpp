#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "probedyn/core/types.hpp"
#include "probedyn/core/wording.hpp"

namespace probedyn::detail {

/// Text that cannot end a comment, open another, splice lines or form a trigraph.
inline std::string c_comment_text(std::string text) {
  for (std::size_t k = 0; k < text.size(); ++k) {
    const char c = text[k];
    if (static_cast<unsigned char>(c) < ' ' || c == '*' || c == '\\' || c == '?') text[k] = '_';
    if (text.compare(k, 2, "\xE2\x80") == 0 || text.compare(k, 2, "\xE2\x81") == 0) {
      text.replace(k, 3, "_");  // the blocks that hold Unicode's text-direction controls
    }
  }
  return text;
}

/// Breaks the text at spaces into the lines of a comment.
inline std::string c_comment_lines(std::string text) {
  constexpr std::size_t width = 100;
  for (std::size_t at = text.find(' ', width); at != std::string::npos; at = text.find(' ', at + width))
    text.replace(at, 1, "\n * ");
  return text;
}

/// A constant that reads back exactly.
inline std::string c_number(double value) {
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::scientific).ptr};
}

inline std::string c_initialiser(const Eigen::VectorXd& values) {
  std::vector<std::string> numbers(values.size());
  std::ranges::transform(values, numbers.begin(), c_number);
  return "{" + joined(numbers, ", ") + "}";
}

inline std::string c_matrix(const Eigen::MatrixXd& M) {
  std::vector<std::string> rows(M.rows());
  for (Index i = 0; i < M.rows(); ++i) rows[i] = c_initialiser(M.row(i).transpose());
  return "{\n    " + joined(rows, ",\n    ") + "}";
}

inline bool is_c_name(std::string_view name) {
  const auto letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  return !name.empty() && letter(name[0]) &&
         std::ranges::all_of(name, [&](char c) { return letter(c) || (c >= '0' && c <= '9') || c == '_'; });
}

/// Puts an underscore after each whole word of the text that is `name`, so that an exported name is free for
/// use.
inline std::string making_way(std::string text, const std::string& name) {
  const auto joins = [&](std::size_t at) {
    return at < text.size() && (is_c_name(std::string("a") + text[at]) || text[at] == '@');
  };
  for (std::size_t at = 0; (at = text.find(name, at)) != std::string::npos; at += name.size()) {
    if (!joins(at - 1) && !joins(at + name.size())) text.insert(at + name.size(), "_");
  }
  return text;
}

inline std::string in_capitals(std::string name) {
  for (char& c : name) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return name;
}

using TemplateValues = std::vector<std::pair<std::string_view, std::string>>;

/// Replaces each @key@, in one pass, so that a value is never taken for a key.
inline std::string fill_template(std::string_view text, const TemplateValues& values) {
  std::string filled;
  for (std::size_t open = text.find('@'); open != std::string_view::npos; open = text.find('@')) {
    const std::size_t close = text.find('@', open + 1);
    filled += text.substr(0, open);
    for (const auto& [key, value] : values) {
      if (key == text.substr(open + 1, close - open - 1)) filled += value;
    }
    text.remove_prefix(close + 1);
  }
  return filled.append(text);
}

}  // namespace probedyn::detail
