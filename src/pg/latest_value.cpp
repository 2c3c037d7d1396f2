// make_latest_value(): each group holds one word, and owns the bytes that it points to.
#include <cstring>
#include <vector>

#include "engine/typed_aggregate.h"
#include "pg/aggregates.h"

namespace weir::pg {
namespace {

using engine::Word;

class LatestValue final : public engine::Aggregate {
 public:
  LatestValue(const ValueType& type, std::pmr::memory_resource* memory)
      : type_(type), layout_(type.layout()), memory_(memory), values_(memory), nulls_(memory) {}
  LatestValue(const LatestValue&) = delete;
  LatestValue& operator=(const LatestValue&) = delete;

  ~LatestValue() override {
    for (engine::GroupId group = 0; group < nulls_.size(); ++group) clear(group);
  }

  void grow(std::size_t groups) override {
    if (groups <= nulls_.size()) return;
    values_.resize(groups);
    nulls_.resize(groups, 1);
  }

  void update(const engine::AggregateInput& input, engine::Arena& /*arena*/) override {
    const engine::Column& column = input.arguments.front();
    engine::for_each_input<false>(input, nullptr, [&](engine::Row row, engine::Weight /*weight*/) {
      if (column.is_null(row)) {
        clear(input.groups[row]);
      } else {
        set(input.groups[row], column.values[row]);
      }
    });
  }

  engine::Column finish(std::span<const engine::GroupId> groups, engine::Arena& arena) override {
    return engine::make_results(groups, arena, [&](engine::GroupId group) {
      return nulls_[group] != 0 ? std::nullopt : std::optional(values_[group]);
    });
  }

  void save(engine::GroupId group, engine::ByteWriter& out) override {
    out.fixed(nulls_[group]);
    if (nulls_[group] != 0) return;
    call_in(scratch_.get(), [&] { save_value(type_, values_[group], out); });
    scratch_.reset();
  }

  void load(engine::GroupId group, engine::ByteReader& in) override {
    if (engine::load_flag(in)) return;
    call_in(scratch_.get(), [&] { set(group, load_value(type_, in)); });
    scratch_.reset();
  }

 private:
  static constexpr std::size_t kAlignment = MAXIMUM_ALIGNOF;

  [[nodiscard]] bool by_value() const { return layout_.kind == engine::Layout::Kind::kWord; }

  [[nodiscard]] std::size_t size_of(Word value) const {
    if (layout_.kind == engine::Layout::Kind::kFixed) return layout_.width;
    const std::string_view bytes = engine::payload(value);
    return bytes.data() + bytes.size() - engine::to_pointer(value);
  }

  void clear(engine::GroupId group) {
    if (nulls_[group] == 0 && !by_value()) {
      memory_->deallocate(DatumGetPointer(values_[group]), size_of(values_[group]), kAlignment);
    }
    nulls_[group] = 1;
  }

  void set(engine::GroupId group, Word value) {
    if (by_value()) {
      values_[group] = value;
    } else {
      const std::size_t size = size_of(value);
      if (nulls_[group] != 0 || size != size_of(values_[group])) {
        clear(group);
        values_[group] = engine::to_word(memory_->allocate(size, kAlignment));
      }
      std::memmove(DatumGetPointer(values_[group]), engine::to_pointer(value), size);
    }
    nulls_[group] = 0;
  }

  ValueType type_;
  engine::Layout layout_;
  std::pmr::memory_resource* memory_;
  std::pmr::vector<Word> values_;
  std::pmr::vector<std::uint8_t> nulls_;
  OwnedContext scratch_{"pg_weir latest value"};
};

}  // namespace

std::unique_ptr<engine::Aggregate> make_latest_value(const ValueType& type,
                                                     std::pmr::memory_resource* memory) {
  return std::make_unique<LatestValue>(type, memory);
}

}  // namespace weir::pg
