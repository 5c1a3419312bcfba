#include "probedyn/io/checkpoint.hpp"

#include "probedyn/core/random.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

namespace checkpoint_test {
using namespace probedyn;

struct Record {
  int setting = 3;
  Random random;
  Eigen::MatrixXd matrix;
  std::vector<std::string> names;
  std::optional<float> level;

  void serialise(Archive auto& archive) {
    archive.expect(setting);
    archive(random, matrix, names, level);
  }
};

Record filled() { return {3, Random(5), Random(6).normal(2, 3), {"a", "bc"}, 0.25F}; }

TEST_CASE("a checkpoint restores every kind of member") {
  const testing::Scratch scratch;
  Record saved = filled();
  Record loaded;
  REQUIRE(save(scratch / "state", saved).status == Status::ok);
  REQUIRE(load(scratch / "state", loaded).status == Status::ok);
  CHECK(loaded.random.bits() == saved.random.bits());
  CHECK(loaded.matrix == saved.matrix);
  CHECK(loaded.names == saved.names);
  CHECK(loaded.level == saved.level);
}

TEST_CASE("a bad checkpoint is named, and changes neither the object nor the file") {
  const testing::Scratch scratch;
  REQUIRE(save(scratch / "good", filled()).status == Status::ok);
  const std::string good = testing::read_file(scratch / "good");
  const auto outcome_of = [&](const std::string& bytes, int setting = 3) {
    Record record{.setting = setting};
    const Status status = load(scratch.write("bad", bytes), record).status;
    CHECK(record.matrix.size() == 0);
    CHECK(testing::read_file(scratch / "bad") == bytes);
    return status;
  };

  for (std::size_t size = 0; size < good.size(); size += 5)
    CHECK(outcome_of(good.substr(0, size)) == Status::damaged_file);
  std::string changed = good;
  changed[good.size() / 2] ^= 1;
  CHECK(outcome_of(changed) == Status::damaged_file);
  changed = good;
  changed[8] = checkpoint_version + 1;
  CHECK(outcome_of(changed) == Status::newer_file);
  CHECK(outcome_of("t,x,u\n0,1,2\n") == Status::foreign_file);
  CHECK(outcome_of(good, 4) == Status::mismatched_file);
  Record record;
  CHECK(load(scratch / "missing", record).status == Status::io_error);
  CHECK(save(scratch / "missing/state", record).status == Status::io_error);
}

struct Versioned {
  int version = 2;
  Eigen::VectorXd values = Eigen::VectorXd::Zero(2);
  int added = 0;

  void serialise(Archive auto& archive) {
    archive.section("part", version, [&](int stored) {
      archive.sized(values);
      if (stored >= 2) archive(added);
      archive.require(added >= 0);
    });
  }
};

TEST_CASE("a section migrates from an older version, and names itself when it cannot be loaded") {
  const testing::Scratch scratch;
  const auto reloaded = [&](const Versioned& saved, Versioned& loaded) {
    REQUIRE(save(scratch / "part", saved));
    return load(scratch / "part", loaded);
  };
  Versioned loaded{.added = 7};
  REQUIRE(reloaded({1, Eigen::Vector2d(1, 2), 5}, loaded));
  CHECK((loaded.values(1) == 2 && loaded.added == 7));
  CHECK(reloaded({3}, loaded).status == Status::newer_file);
  CHECK(reloaded({2, Eigen::Vector3d::Zero()}, loaded).message.find("section \"part\"") != std::string::npos);
  CHECK(reloaded({.added = -1}, loaded).status == Status::mismatched_file);
  CHECK(loaded.values(1) == 2);
}

}  // namespace checkpoint_test
