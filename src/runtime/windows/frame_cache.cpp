#include "runtime/windows/frame_cache.h"

#include <algorithm>

#include "engine/aggregates/typed_aggregate.h"
#include "engine/value_bytes.h"

extern "C" {
#include "catalog/pg_type_d.h"
}

namespace weir::runtime {
namespace {

using engine::GroupId;
using engine::Word;

std::optional<Word> copy_of(std::optional<Word> value, engine::Layout layout,
                            engine::Arena& arena) {
  if (!value || layout.kind == engine::Layout::Kind::kWord) return value;
  return engine::value_from_bytes(layout, engine::value_bytes(layout, *value), arena);
}

}  // namespace

FrameCache::FrameCache(const plan::Over& over, std::span<const int> kept, Context& context,
                       std::pmr::memory_resource* memory)
    : over_(over), plan_(*context.plan), kept_(kept), rows_(memory), frames_(memory) {
  for (const int column : kept) {
    if (column == over.time && over.timing == plan::Over::Timing::kPeers)
      time_ = {layouts_.size(), plan_.columns[column].base == TIMESTAMPTZOID};
    layouts_.push_back(plan_.columns[column].layout());
  }
  for (const plan::OverFunction& function : over.functions)
    functions_.push_back(make_function(function, kept, context, memory));
}

void FrameCache::grow(std::size_t partitions) {
  while (rows_.size() < partitions) rows_.emplace_back(layouts_, rows_.get_allocator().resource());
  frames_.resize(partitions * functions_.size());
  for (const auto& function : functions_) function->grow(partitions);
}

void FrameCache::reset(GroupId partition) {
  rows_[partition].restart(0);
  for (int i = 0; const auto& function : functions_) {
    function->reset(partition);
    frame(partition, i++) = {};
  }
}

std::size_t FrameCache::other_bytes() const {
  std::size_t bytes = 0;
  for (const auto& function : functions_) bytes += function->other_bytes();
  return bytes;
}

// The start of a RANGE frame moves by the times of its rows.
int64 FrameCache::first_needed(int function, engine::Frame frame) const {
  return time_ && over_.functions[function].start ? frame.start
                                                  : functions_[function]->first_needed(frame);
}

void FrameCache::push(engine::RowDeque& rows, const engine::Batch& batch, engine::Row row) const {
  rows.push([&](std::size_t kept) {
    const engine::Column& column = batch.columns[kept_[kept]];
    return column.is_null(row) ? std::nullopt : std::optional(column.values[row]);
  });
}

void FrameCache::add(GroupId partition, const engine::Batch& batch, engine::Row row,
                     engine::Arena& arena) {
  engine::RowDeque& rows = rows_[partition];
  push(rows, batch, row);
  int64 needed = over_.lead > 0 ? rows.end() - 1 - over_.lead : rows.end();
  for (int i = 0; const plan::OverFunction& function : over_.functions) {
    const engine::Frame from = frame(partition, i);
    const engine::Frame to =
        time_ ? frame_by_time(function, rows, *time_, from) : frame_by_rows(function, rows);
    functions_[i]->move(from, {partition, rows, to}, arena);
    needed = std::min(needed, first_needed(i, to));
    frame(partition, i++) = to;
  }
  rows.drop_before(needed);
}

std::optional<Word> FrameCache::value(GroupId partition, int function, engine::Arena& arena) {
  return copy_of(
      functions_[function]->value({partition, rows_[partition], frame(partition, function)}, arena),
      plan_.columns[over_.functions[function].result].layout(), arena);
}

std::optional<Word> FrameCache::earlier(GroupId partition, std::size_t kept, int64 back,
                                        engine::Arena& arena) const {
  const engine::RowDeque& rows = rows_[partition];
  return copy_of(rows.at(rows.end() - 1 - back, kept), layouts_[kept], arena);
}

void FrameCache::save(GroupId partition, engine::ByteWriter& out) {
  const int64 end = rows_[partition].end();
  for (int i = 0; const auto& function : functions_) {
    out.varint(end - frame(partition, i).start);
    out.varint(end - frame(partition, i++).end);
    function->save(partition, out);
  }
}

void FrameCache::load(GroupId partition, engine::ByteReader& in, engine::Arena& arena) {
  const engine::RowDeque& rows = rows_[partition];
  if (over_.lead > 0 && rows.begin() > std::max<int64>(rows.end() - over_.lead, 0))
    throw engine::CorruptData("a waiting row is missing");
  for (int i = 0; const auto& function : functions_) {
    const engine::Frame loaded{rows.end() - engine::load_count(in),
                               rows.end() - engine::load_count(in)};
    if (loaded.start < 0 || loaded.start > loaded.end || first_needed(i, loaded) < rows.begin())
      throw engine::CorruptData("a frame is out of range");
    frame(partition, i++) = loaded;
    function->load(partition, in);
    function->restore({partition, rows, loaded}, arena);
  }
}

}  // namespace weir::runtime
