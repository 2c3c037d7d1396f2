#include "engine/aggregates/tree_node.h"

namespace weir::engine {
namespace {

constexpr std::uint8_t kNodeVersion = 1;

}  // namespace

std::string_view write_node(int level, std::span<const TreeItem> items, Arena& arena) {
  if (items.empty()) return {};
  std::size_t room = 2 + kLongestVarint;
  for (const TreeItem& item : items) room += 4 * kLongestVarint + item.bytes.size();
  char* const begin = arena.allocate<char>(room);
  begin[0] = kNodeVersion;
  begin[1] = static_cast<char>(level);
  char* out = put_varint(begin + 2, items.size());
  std::uint64_t previous = 0;
  for (const TreeItem& item : items) {
    out = put_varint(out, static_cast<std::uint64_t>(item.key) - previous);
    previous = static_cast<std::uint64_t>(item.key);
    out = put_varint(put_varint(out, item.count), item.bytes.size());
    out += item.bytes.copy(out, item.bytes.size());
    if (level > 0) out = put_varint(out, item.child);
  }
  return {begin, out};
}

NodeReader::NodeReader(std::string_view node, int level) : in_(node) {
  if (node.empty() && level == kAnyLevel) return;
  if (in_.fixed<std::uint8_t>() != kNodeVersion) throw CorruptData("unknown version of a node");
  level_ = in_.fixed<std::uint8_t>();
  remaining_ = in_.varint();
  if (remaining_ == 0 || remaining_ > in_.remaining() || (level != kAnyLevel && level != level_)) {
    throw CorruptData("a tree's node is malformed");
  }
}

}  // namespace weir::engine
