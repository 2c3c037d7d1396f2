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
    const Piece& piece = *(first_after(offset) - 1);
    if (!piece.origin.copied) return piece.origin;
    return {piece.origin.offset + (offset - piece.offset), true};
  }

  // For a text that was rewritten from one that `earlier` describes: the map to the first text.
  [[nodiscard]] PositionMap after(const PositionMap& earlier) const {
    PositionMap both;
    for (std::size_t i = 0; i < pieces_.size(); ++i) {
      const auto [offset, origin] = pieces_[i];
      const Origin first = earlier.origin_of(origin.offset);
      both.add(offset, {first.offset, first.copied && origin.copied});
      if (!origin.copied) continue;
      // The last piece is never a copy.
      const std::size_t end = origin.offset + (pieces_[i + 1].offset - offset);
      for (auto piece = earlier.first_after(origin.offset);
           piece != earlier.pieces_.end() && piece->offset < end; ++piece) {
        both.add(offset + (piece->offset - origin.offset), piece->origin);
      }
    }
    return both;
  }

 private:
  struct Piece {
    std::size_t offset;
    Origin origin;
  };

  [[nodiscard]] std::vector<Piece>::const_iterator first_after(std::size_t offset) const noexcept {
    return std::partition_point(pieces_.begin(), pieces_.end(),
                                [&](const Piece& piece) { return piece.offset <= offset; });
  }

  std::vector<Piece> pieces_;
};

}  // namespace weir::syntax
