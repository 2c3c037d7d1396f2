#include "engine/tree_node.h"

namespace weir::engine {
namespace {

constexpr std::uint8_t kNodeVersion = 1;

}  // namespace

void write_node(int level, std::span<const TreeItem> items, std::string& out) {
  if (items.empty()) return;
  ByteWriter writer(out);
  writer.varint(kNodeVersion);
  writer.varint(level);
  writer.varint(items.size());
  std::uint64_t previous = 0;
  for (const TreeItem& item : items) {
    writer.varint(static_cast<std::uint64_t>(item.key) - previous);
    previous = static_cast<std::uint64_t>(item.key);
    writer.varint(item.count);
    writer.sized(item.bytes);
    if (level > 0) writer.varint(item.child);
  }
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
