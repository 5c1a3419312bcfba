#pragma once

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <vector>

#include "probedyn/core/result.hpp"

// matio reads on with no error past the end of a MAT file of level 5, and stops short of the checksum of a
// compressed variable. After a header that ends in the byte order's mark, each variable of such a file is 4
// bytes of type, 4 of size, and that many of data.

namespace probedyn::detail {

/// Whether the next bytes are a zlib stream that ends with the right checksum. What they inflate to is taken
/// from `room`, and it stops once that is negative.
inline bool inflates(std::istream& file, std::streamoff bytes, std::int64_t& room) {
  constexpr uInt block = 1 << 16;
  std::vector<Bytef> in(block), out(block);
  z_stream stream{};
  int state = inflateInit(&stream);
  while (state == Z_OK && room >= 0) {
    if (stream.avail_in == 0) {
      file.read(reinterpret_cast<char*>(in.data()), std::min<std::streamoff>(bytes, block));
      bytes -= file.gcount();
      stream.next_in = in.data(), stream.avail_in = static_cast<uInt>(file.gcount());
    }
    stream.next_out = out.data(), stream.avail_out = block;
    state = inflate(&stream, Z_NO_FLUSH);
    room -= block - stream.avail_out;
  }
  inflateEnd(&stream);
  return state == Z_STREAM_END;
}

inline Outcome damaged(const std::filesystem::path& path) {
  return {Status::parse_error, path.string() + " is damaged; save or copy it again"};
}

/// The bytes that the compressed variables take. Refuses a file that is cut short or damaged, or in which
/// they take more than `most`.
inline Result<std::int64_t> inflated_mat_bytes(const std::filesystem::path& path, std::int64_t most) {
  std::int64_t room = most;
  constexpr std::streamoff header_bytes = 128, compressed = 15;
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::streamoff size = file.tellg();
  const bool big_endian = file.seekg(header_bytes - 2).get() == 'M';
  const auto next_number = [&] {
    std::array<unsigned char, 4> digits{};
    file.read(reinterpret_cast<char*>(digits.data()), digits.size());
    if (!big_endian) std::ranges::reverse(digits);
    std::streamoff number = 0;
    for (const unsigned char digit : digits) number = 256 * number + digit;
    return number;
  };
  for (std::streamoff end = header_bytes; end + 8 <= size;) {
    file.seekg(end);
    const std::streamoff type = next_number(), bytes = next_number();
    end += 8 + bytes;
    if (end > size) return {Status::parse_error, path.string() + " is cut short; save or copy it again"};
    if (type != compressed || inflates(file, bytes, room)) continue;
    if (room < 0)
      return {Status::too_large, path.string() + " unpacks to more than the limit of its numbers"};
    return damaged(path);
  }
  return most - room;
}

}  // namespace probedyn::detail
