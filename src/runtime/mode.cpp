// mode(). Counts only rise, so the most frequent value so far is all that a group has to remember
// beside them. Of equally frequent values it is the first in the call's order, as in the server.

#include "runtime/value_counts.h"

namespace weir::runtime {
namespace {

class Mode final : public CountingAggregate {
 public:
  Mode(const plan::AggregateCall& call, const plan::TableLayout& layout, const Context& context,
       std::pmr::memory_resource* memory)
      : CountingAggregate(call, layout, context, memory), leaders_(memory) {}

  void grow(std::size_t groups) override {
    while (leaders_.size() < groups) leaders_.push_back({0, HeldValue(memory_)});
  }

  void save(engine::GroupId group, engine::ByteWriter& out) override {
    out.varint(leaders_[group].count);
    if (leaders_[group].count != 0) leaders_[group].value.save(type_, out);
  }

  void load(engine::GroupId group, engine::ByteReader& in) override {
    leaders_[group].count = static_cast<int64>(in.varint());
    if (leaders_[group].count != 0) leaders_[group].value.load(type_, in);
  }

  NullableDatum finish(engine::GroupId group, int64 /*id*/,
                       std::span<const engine::Column> /*direct*/, engine::Row /*row*/,
                       engine::Arena& arena) override {
    const Leader& leader = leaders_[group];
    if (leader.count == 0) return {0, true};
    return {pg::call([&] { return pg::import_value(type_, leader.value.get(type_), arena); }),
            false};
  }

 private:
  struct Leader {
    int64 count;
    HeldValue value;
  };

  void counted(engine::GroupId group, engine::Word value, int64 count) override {
    Leader& leader = leaders_[group];
    if (count < leader.count) return;
    if (count == leader.count) {
      const engine::Word leading = leader.value.get(type_);
      if (!(descending_ ? is_less(leading, value) : is_less(value, leading))) return;
    }
    leader.count = count;
    leader.value.set(type_, value);
  }

  std::pmr::vector<Leader> leaders_;
};

}  // namespace

std::unique_ptr<TableAggregate> make_mode(const plan::AggregateCall& call,
                                          const plan::TableLayout& layout, const Context& context,
                                          std::pmr::memory_resource* memory) {
  return std::make_unique<Mode>(call, layout, context, memory);
}

}  // namespace weir::runtime
