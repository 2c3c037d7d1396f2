// The functions of frame_function.h that go by the places of rows.

#include "engine/aggregates/frame_function.h"
#include "engine/aggregates/typed_aggregate.h"

namespace weir::engine {
namespace {

class NthValue final : public FrameFunction {
 public:
  NthValue(std::size_t column, std::int64_t n) : column_(column), n_(n) {}

  std::optional<Word> value(const PartitionFrame& at, Arena& /*arena*/) override {
    if (at.frame.end - at.frame.start < n_) return std::nullopt;
    return at.rows.at(at.frame.start + n_ - 1, column_);
  }

 private:
  std::size_t column_;
  std::int64_t n_;
};

class LastValue final : public FrameFunction {
 public:
  explicit LastValue(std::size_t column) : column_(column) {}

  std::optional<Word> value(const PartitionFrame& at, Arena& /*arena*/) override {
    if (at.frame.end == at.frame.start) return std::nullopt;
    return at.rows.at(at.frame.end - 1, column_);
  }

  [[nodiscard]] std::int64_t first_needed(Frame frame) const override {
    return std::max(frame.start, frame.end - 1);
  }

 private:
  std::size_t column_;
};

class RowNumber final : public FrameFunction {
 public:
  std::optional<Word> value(const PartitionFrame& at, Arena& /*arena*/) override {
    return at.frame.end;
  }

  [[nodiscard]] std::int64_t first_needed(Frame frame) const override { return frame.end; }
};

class Rank final : public FrameFunction {
 public:
  Rank(std::size_t time, bool is_dense, std::pmr::memory_resource* memory)
      : time_(time), is_dense_(is_dense), latest_(memory) {}

  void grow(std::size_t partitions) override {
    if (partitions > latest_.size()) latest_.resize(partitions);
  }
  void reset(GroupId partition) override { latest_[partition] = {}; }

  void move(Frame /*from*/, const PartitionFrame& to, Arena& /*arena*/) override {
    Latest& latest = latest_[to.partition];
    const Word time = to.rows.at(to.frame.end - 1, time_).value_or(0);
    if (latest.rank == 0 || time != latest.time)
      latest = {time, is_dense_ ? latest.rank + 1 : to.frame.end};
  }

  std::optional<Word> value(const PartitionFrame& at, Arena& /*arena*/) override {
    return latest_[at.partition].rank;
  }

  [[nodiscard]] std::int64_t first_needed(Frame frame) const override { return frame.end; }

  void save(GroupId partition, ByteWriter& out) override {
    out.fixed(latest_[partition].time);
    out.varint(latest_[partition].rank);
  }
  void load(GroupId partition, ByteReader& in) override {
    latest_[partition] = {in.fixed<Word>(), load_count(in)};
  }

 private:
  struct Latest {
    Word time = 0;
    std::int64_t rank = 0;
  };

  std::size_t time_;
  bool is_dense_;
  std::pmr::vector<Latest> latest_;
};

}  // namespace

FrameFunctionPtr make_nth_value(std::size_t column, std::int64_t n) {
  return std::make_unique<NthValue>(column, n);
}

FrameFunctionPtr make_last_value(std::size_t column) { return std::make_unique<LastValue>(column); }

FrameFunctionPtr make_row_number() { return std::make_unique<RowNumber>(); }

FrameFunctionPtr make_rank(std::size_t time, bool is_dense, std::pmr::memory_resource* memory) {
  return std::make_unique<Rank>(time, is_dense, memory);
}

}  // namespace weir::engine
