// Where each piece of a rewritten statement came from. All offsets are in bytes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace weir::syntax {

struct Origin {
  std::size_t offset;  // in the text as typed
  bool copied;         // if not, a rule made the piece up, and `offset` is the token it stands for
};

class PositionMap {
 public:
  // Starts a piece, which runs up to the next one. The first starts at 0, and the rest in order.
  void add(std::size_t offset, Origin origin) { pieces_.push_back({offset, origin}); }

  [[nodiscard]] Origin origin_of(std::size_t offset) const noexcept {
    const auto starts_by = [&](const Piece& piece) { return piece.offset <= offset; };
    const Piece& piece = *(std::partition_point(pieces_.begin(), pieces_.end(), starts_by) - 1);
    if (!piece.origin.copied) return piece.origin;
    return {piece.origin.offset + (offset - piece.offset), true};
  }

 private:
  struct Piece {
    std::size_t offset;
    Origin origin;
  };
  std::vector<Piece> pieces_;
};

}  // namespace weir::syntax
