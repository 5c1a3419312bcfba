// The body of trial_steps.hpp: L D Lᵀ factorisations, two rows and two columns at a time. An entry is a
// packet for each side, X and Z. Columns 2i and 2i + 1 of the workspace hold row i of L D and of −L.

inline constexpr Index entry_size = 2 * lanes;

/// A 2 x 2 tile of both matrices, by side, row and column.
using TrialTile = Packet[2][2][2];

/// The tile at (i, j), less the share of the columns before j.
PROBEDYN_INLINE void reduced_tile(TrialTile& tile, const padded::Steps& steps, const Packet (&length)[2],
                                  const View& work, Index i, Index j) {
  PROBEDYN_UNROLL
  for (int c = 0; c < 2; ++c) {
    const Index at =
        i + std::min(j + c, steps.X.cols - 1) * steps.X.stride;  // an odd size has no last column
    PROBEDYN_UNROLL
    for (int r = 0; r < 2; ++r) {
      tile[0][r][c] = fused(length[0], splat(steps.step_X.data[at + r]), splat(steps.X.data[at + r]));
      tile[1][r][c] = length[1] * splat(steps.step_Z.data[at + r]);
      if (r == c && i == j) tile[1][r][c] += 1.0;
    }
  }
  const double* rows[2] = {work.col(2 * i), work.col(2 * i + 2)};
  const double* ratios[2] = {work.col(2 * j + 1), work.col(2 * j + 3)};
  for (Index k = 0; k < j * entry_size; k += entry_size) {
    PROBEDYN_UNROLL
    for (int side = 0; side < 2; ++side) {
      Packet row[2], ratio[2];
      PROBEDYN_UNROLL
      for (int r = 0; r < 2; ++r) {
        row[r] = load(rows[r] + k + side * lanes);
        ratio[r] = load(ratios[r] + k + side * lanes);
        keep_in_register(row[r]);
        keep_in_register(ratio[r]);
      }
      PROBEDYN_UNROLL
      for (int e = 0; e < 4; ++e)
        tile[side][e / 2][e % 2] = fused(row[e / 2], ratio[e % 2], tile[side][e / 2][e % 2]);
    }
  }
}

/// Stores the least pivot of each lane, X's and then Z's. It is NaN if any is.
PROBEDYN_INLINE void least_pivots(const padded::Steps& steps, const double* length_X, const double* length_Z,
                                  const View& work, double* least_out) {
  const Index n = steps.X.cols;
  const Packet length[2] = {load(length_X), load(length_Z)};
  Packet least[2] = {splat(1.0), splat(1.0)};
  for (Index j = 0; j < n; j += 2) {
    TrialTile tile;
    reduced_tile(tile, steps, length, work, j, j);
    Packet ratio[2], inverse[2][2];
    PROBEDYN_UNROLL
    for (int side = 0; side < 2; ++side) {
      const Packet first = tile[side][0][0];
      inverse[side][0] = -1.0 / first;
      ratio[side] = tile[side][1][0] * inverse[side][0];
      const Packet second = j + 1 < n ? fused(tile[side][1][0], ratio[side], tile[side][1][1]) : first;
      least[side] = least[side] < first ? least[side] : first;
      least[side] = least[side] < second ? least[side] : second;
      inverse[side][1] = -1.0 / second;
    }
    for (Index i = j + 2; i < n; i += 2) {
      reduced_tile(tile, steps, length, work, i, j);
      PROBEDYN_UNROLL
      for (int e = 0; e < 4; ++e) {
        const int side = e % 2, r = e / 2;
        const Packet second = fused(tile[side][r][0], ratio[side], tile[side][r][1]);
        double* to = work.col(2 * (i + r)) + j * entry_size + side * lanes;
        store(to, tile[side][r][0]);
        store(to + entry_size, second);
        store(to + work.stride, tile[side][r][0] * inverse[side][0]);
        store(to + work.stride + entry_size, second * inverse[side][1]);
      }
    }
  }
  store(least_out, least[0]);
  store(least_out + lanes, least[1]);
}

PROBEDYN_OUTLINE void try_lengths(const padded::Steps& given, const padded::TrialLengths& lengths,
                                  const View& workspace, std::array<int, 2>& count) {
  const padded::Steps steps = given;
  const View work = workspace;
  for (int first = 0; first < std::max(count[0], count[1]); first += lanes) {
    double least[entry_size];
    least_pivots(steps, &lengths[0][first], &lengths[1][first], work, least);
    for (int k = 0; k < entry_size; ++k) {
      if (!(least[k] > 0)) count[k / lanes] = std::min<int>(count[k / lanes], first + k % lanes);
    }
  }
}
