// The aggregates of frame_function.h.

#include <cstring>
#include <string>

#include "engine/aggregates/frame_function.h"
#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

std::optional<Word> finish(Aggregate& aggregate, GroupId group, Arena& arena) {
  const Column result = aggregate.finish({&group, 1}, arena);
  return result.is_null(0) ? std::nullopt : std::optional(result.values[0]);
}

// Has a state for each partition.
class FrameAggregate : public FrameFunction {
 public:
  FrameAggregate(std::unique_ptr<Aggregate> aggregate, FrameInputs inputs)
      : aggregate_(std::move(aggregate)), inputs_(std::move(inputs)) {}

  void grow(std::size_t partitions) override { aggregate_->grow(partitions); }
  void reset(GroupId partition) override { aggregate_->reset(partition); }

  std::optional<Word> value(const PartitionFrame& at, Arena& arena) override {
    return finish(*aggregate_, at.partition, arena);
  }

  [[nodiscard]] std::size_t other_bytes() const override { return aggregate_->other_bytes(); }

 protected:
  void update(Aggregate& aggregate, const PartitionFrame& part, Weight weight, Arena& arena) const {
    inputs_.each_batch(part.rows, part.frame, arena, [&](auto arguments, Selection rows) {
      const std::size_t length = rows.back() + 1;
      aggregate.update({arguments, rows, arena.filled(length, part.partition),
                        weight == 1 ? nullptr : arena.filled(length, weight)},
                       arena);
    });
  }

  void add_entering(Frame from, const PartitionFrame& to, Arena& arena) {
    const Frame entering{std::max(from.end, to.frame.start), to.frame.end};
    update(*aggregate_, {to.partition, to.rows, entering}, 1, arena);
  }

  std::unique_ptr<Aggregate> aggregate_;

 private:
  FrameInputs inputs_;
};

class Running final : public FrameAggregate {
 public:
  Running(std::unique_ptr<Aggregate> aggregate, FrameInputs inputs, Frame within)
      : FrameAggregate(std::move(aggregate), std::move(inputs)), within_(within) {}

  void move(Frame from, const PartitionFrame& to, Arena& arena) override {
    add_entering(
        from, {to.partition, to.rows, {within_.start, std::min(to.frame.end, within_.end)}}, arena);
  }

  [[nodiscard]] std::int64_t first_needed(Frame frame) const override { return frame.end; }

  void save(GroupId partition, ByteWriter& out) override { aggregate_->save(partition, out); }
  void load(GroupId partition, ByteReader& in) override { aggregate_->load(partition, in); }

 private:
  Frame within_;
};

class Retracting final : public FrameAggregate {
 public:
  using FrameAggregate::FrameAggregate;

  void move(Frame from, const PartitionFrame& to, Arena& arena) override {
    const Frame leaving{from.start, std::min(from.end, to.frame.start)};
    update(*aggregate_, {to.partition, to.rows, leaving}, -1, arena);
    add_entering(from, to, arena);
  }

  void restore(const PartitionFrame& at, Arena& arena) override { add_entering({}, at, arena); }
};

// A frame has an older part and a newer. The newer is one state, to which rows are added. For the
// older there is a stack that has, for each row, the state of the part from that row on. Once the
// stack has run out, the newer part is made into the older, at one merge for each of its rows.
class TwoStacks final : public FrameAggregate {
 public:
  TwoStacks(MakeAggregate make, FrameInputs inputs, std::pmr::memory_resource* memory)
      : FrameAggregate(make(), std::move(inputs)), make_(std::move(make)), stacks_(memory) {}

  void grow(std::size_t partitions) override {
    FrameAggregate::grow(partitions);
    if (partitions > stacks_.size()) stacks_.resize(partitions);
  }

  void reset(GroupId partition) override {
    FrameAggregate::reset(partition);
    stacks_[partition].clear();
  }

  void move(Frame from, const PartitionFrame& to, Arena& arena) override {
    Stack& stack = stacks_[to.partition];
    for (; from.start < to.frame.start && !stack.empty(); ++from.start)
      stack.resize(stack.size() - sizeof(Size) - top(stack).size());
    if (from.start < to.frame.start) {
      aggregate_->reset(to.partition);
      for (std::int64_t row = from.end - 1; row >= to.frame.start; --row)
        push(stack, to.rows, row, arena);
    }
    add_entering(from, to, arena);
  }

  std::optional<Word> value(const PartitionFrame& at, Arena& arena) override {
    const Stack& stack = stacks_[at.partition];
    if (stack.empty()) return FrameAggregate::value(at, arena);
    const Arena::Mark mark = arena.mark();
    std::unique_ptr<Aggregate> scratch = take_scratch();
    merge(*scratch, top(stack), arena);
    merge(*scratch, saved(*aggregate_, at.partition), arena);
    arena.rewind(mark);
    scratch_ = std::move(scratch);
    return finish(*scratch_, 0, arena);
  }

  void restore(const PartitionFrame& at, Arena& arena) override { add_entering({}, at, arena); }

 private:
  // Each saved state is followed by its size.
  using Stack = std::pmr::string;
  using Size = std::uint32_t;

  static std::string_view top(std::string_view stack) {
    Size size = 0;
    std::memcpy(&size, stack.data() + stack.size() - sizeof size, sizeof size);
    return stack.substr(stack.size() - sizeof size - size, size);
  }

  static void merge(Aggregate& scratch, std::string_view state, Arena& arena) {
    const Word value = value_from_bytes({Layout::Kind::kVarlena}, state, arena);
    const Column states{&value};
    const GroupId group = 0;
    scratch.merge({{&states, 1}, all_rows(1), &group}, arena);
  }

  void push(Stack& stack, const RowDeque& rows, std::int64_t row, Arena& arena) {
    const Arena::Mark mark = arena.mark();
    std::unique_ptr<Aggregate> scratch = take_scratch();
    update(*scratch, {0, rows, {row, row + 1}}, 1, arena);
    if (!stack.empty()) merge(*scratch, top(stack), arena);
    saved(*scratch, 0);
    ByteWriter(bytes_).fixed(static_cast<Size>(bytes_.size()));
    stack.append(bytes_);
    scratch_ = std::move(scratch);
    arena.rewind(mark);
  }

  // An error would leave it unusable, so it is put back only after success.
  std::unique_ptr<Aggregate> take_scratch() {
    std::unique_ptr<Aggregate> scratch = scratch_ ? std::move(scratch_) : make_();
    scratch->grow(1);
    scratch->reset(0);
    return scratch;
  }

  std::string_view saved(Aggregate& aggregate, GroupId group) {
    bytes_.clear();
    ByteWriter out(bytes_);
    aggregate.save(group, out);
    if (bytes_.size() > kMaxPayloadBytes)
      throw std::length_error("an aggregate's state is too large");
    return bytes_;
  }

  MakeAggregate make_;
  std::unique_ptr<Aggregate> scratch_;
  std::pmr::vector<Stack> stacks_;
  std::string bytes_;
};

}  // namespace

FrameFunctionPtr make_running(std::unique_ptr<Aggregate> aggregate, FrameInputs inputs,
                              Frame within) {
  return std::make_unique<Running>(std::move(aggregate), std::move(inputs), within);
}

FrameFunctionPtr make_retracting(std::unique_ptr<Aggregate> aggregate, FrameInputs inputs) {
  return std::make_unique<Retracting>(std::move(aggregate), std::move(inputs));
}

FrameFunctionPtr make_two_stacks(MakeAggregate make, FrameInputs inputs,
                                 std::pmr::memory_resource* memory) {
  return std::make_unique<TwoStacks>(std::move(make), std::move(inputs), memory);
}

}  // namespace weir::engine
