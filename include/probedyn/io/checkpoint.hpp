#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include "probedyn/core/byte_archive.hpp"
#include "probedyn/core/result.hpp"
#include "probedyn/io/replace_file.hpp"

namespace probedyn {

/// An object that can be saved and loaded: see core/archive.hpp.
template <class T>
concept Serialisable =
    std::copyable<T> && requires(T& object, detail::ByteWriter& writer) { object.serialise(writer); };

inline constexpr std::int64_t checkpoint_version = 2;
inline constexpr std::uintmax_t max_checkpoint_bytes = std::uintmax_t{1} << 31;

namespace detail {

inline constexpr std::string_view checkpoint_magic = "probedyn";

/// The file is: magic, version, checksum of the rest, the model's bytes (or none), the whole object's bytes.
struct CheckpointSections {
  std::string model{};
  std::string object{};
  std::int64_t version = checkpoint_version;
};

/// 64-bit FNV-1a.
inline std::uint64_t checksum(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

template <Serialisable T>
std::string to_bytes(const T& object) {
  ByteWriter writer;
  writer(const_cast<T&>(object));  // one member serves saving and loading; a writer changes nothing
  return writer.bytes();
}

template <Serialisable T>
Outcome from_bytes(std::string_view bytes, std::int64_t version, T& object,
                   const std::filesystem::path& path) {
  T loaded = object;
  ByteReader reader(bytes, version > 1);
  reader(loaded);
  if (!reader.matched()) {
    const std::string section(reader.failed_section());
    const std::string where = section.empty() ? "" : " (section \"" + section + "\")";
    if (reader.met_newer()) return {Status::newer_file, path.string() + " is from a newer release" + where};
    return {
        Status::mismatched_file,
        path.string() + " holds another kind of object, or was saved with other sizes or settings" + where};
  }
  object = std::move(loaded);
  return {};
}

inline Result<CheckpointSections> read_checkpoint(std::istream& file, std::uintmax_t size,
                                                  const std::string& name) {
  const auto read = [&](std::uintmax_t count) {
    std::string bytes(count, '\0');
    file.read(bytes.data(), static_cast<std::streamsize>(count));
    bytes.resize(static_cast<std::size_t>(file.gcount()));
    return bytes;
  };
  if (!file) return {Status::io_error, "cannot open " + name};
  if (!checkpoint_magic.starts_with(read(checkpoint_magic.size()))) {
    return {Status::foreign_file, name + " is not a probedyn checkpoint"};
  }

  const Outcome damaged(Status::damaged_file, name + " is truncated or damaged");
  std::int64_t version = 0;
  std::uint64_t sum = 0;
  const std::string header = read(sizeof version + sizeof sum);
  ByteReader header_reader(header);
  header_reader(version, sum);
  if (!header_reader.matched() || version < 1) return damaged;
  if (version > checkpoint_version) {
    return {Status::newer_file, name + " has format version " + std::to_string(version) +
                                    ", and this release reads up to " + std::to_string(checkpoint_version)};
  }
  if (size > max_checkpoint_bytes) return {Status::too_large, name + " is larger than 2 GiB"};

  const std::string body = read(size);
  if (checksum(body) != sum) return damaged;
  CheckpointSections sections{.version = version};
  ByteReader reader(body);
  reader(sections.model, sections.object);
  if (!reader.matched()) return damaged;
  return sections;
}

inline Result<CheckpointSections> read_checkpoint(const std::filesystem::path& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) return {Status::io_error, "cannot read " + path.string() + ": " + error.message()};
  std::ifstream file(path, std::ios::binary);
  return read_checkpoint(file, size, path.string());
}

}  // namespace detail

/// What save() writes, for a store that is no file.
template <Serialisable T>
Result<std::string> checkpoint_bytes(const T& object) {
  detail::CheckpointSections sections{.object = detail::to_bytes(object)};
  if constexpr (requires { detail::to_bytes(object.model()); })
    sections.model = detail::to_bytes(object.model());
  detail::ByteWriter body;
  body(sections.model, sections.object);
  if (body.bytes().size() >= max_checkpoint_bytes)
    return {Status::too_large, "the state is larger than 2 GiB"};
  detail::ByteWriter header;
  header.expect(checkpoint_version, detail::checksum(body.bytes()));
  return std::string(detail::checkpoint_magic) + header.bytes() + body.bytes();
}

/// As load(), from those bytes.
template <Serialisable T>
Outcome load_bytes(const std::string& bytes, T& object) {
  std::istringstream stream(bytes);
  const auto sections = detail::read_checkpoint(stream, bytes.size(), "the checkpoint");
  return sections ? detail::from_bytes(sections->object, sections->version, object, "the checkpoint")
                  : sections.outcome();
}

/// Saves a loop, a learner or a model, replacing the file atomically. Not for the real-time thread.
template <Serialisable T>
Outcome save(const std::filesystem::path& path, const T& object) {
  const Result<std::string> bytes = checkpoint_bytes(object);
  return bytes ? replace_file(path, *bytes) : bytes.outcome();
}

/// Restores an object built with the same sizes and settings as the saved one. A failure changes neither the
/// object nor the file.
template <Serialisable T>
Outcome load(const std::filesystem::path& path, T& object) {
  const auto sections = detail::read_checkpoint(path);
  return sections ? detail::from_bytes(sections->object, sections->version, object, path)
                  : sections.outcome();
}

/// Restores only the model, from the file of a loop, a learner or a model.
template <Serialisable T>
Outcome load_model(const std::filesystem::path& path, T& model) {
  const auto sections = detail::read_checkpoint(path);
  if (!sections) return sections.outcome();
  return detail::from_bytes(sections->model.empty() ? sections->object : sections->model, sections->version,
                            model, path);
}

}  // namespace probedyn
