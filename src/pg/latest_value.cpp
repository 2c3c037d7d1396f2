// make_latest_value(): each group holds one word, and owns the bytes that it points to.
#include <cstring>
#include <vector>

#include "engine/aggregates/typed_aggregate.h"
#include "pg/aggregates.h"

namespace weir::pg {
namespace {

using engine::Word;

// The first byte of a stored state.
enum class Tag : std::uint8_t { kNoRows = 0, kNull = 1, kValue = 2 };

class LatestValue final : public engine::Aggregate {
 public:
  LatestValue(const ValueType& type, std::pmr::memory_resource* memory)
      : type_(type), layout_(type.layout()), memory_(memory), values_(memory), tags_(memory) {}
  LatestValue(const LatestValue&) = delete;
  LatestValue& operator=(const LatestValue&) = delete;

  ~LatestValue() override {
    for (engine::GroupId group = 0; group < tags_.size(); ++group) clear(group, Tag::kNoRows);
  }

  void grow(std::size_t groups) override {
    if (groups <= tags_.size()) return;
    values_.resize(groups);
    tags_.resize(groups, Tag::kNoRows);
  }

  void update(const engine::AggregateInput& input, engine::Arena& /*arena*/) override {
    const engine::Column& column = input.arguments.front();
    engine::for_each_input<true>(input, nullptr, [&](engine::Row row, engine::Weight weight) {
      if (weight < 0) return;
      if (column.is_null(row)) {
        clear(input.groups[row], Tag::kNull);
      } else {
        set(input.groups[row], column.values[row]);
      }
    });
  }

  void merge(const engine::AggregateInput& input, engine::Arena& /*arena*/) override {
    call_in(scratch_.get(), [&] {
      engine::for_each_state<true>(
          input, [&](engine::GroupId group, engine::ByteReader& in, engine::Weight weight) {
            if (weight > 0) {
              read(group, in);
            } else {
              in.raw(in.remaining());
            }
          });
    });
    scratch_.reset();
  }

  void reset(engine::GroupId group) override { clear(group, Tag::kNoRows); }

  engine::Column finish(std::span<const engine::GroupId> groups, engine::Arena& arena) override {
    return engine::make_results(groups, arena, [&](engine::GroupId group) {
      return tags_[group] != Tag::kValue ? std::nullopt : std::optional(values_[group]);
    });
  }

  void save(engine::GroupId group, engine::ByteWriter& out) override {
    out.fixed(tags_[group]);
    if (tags_[group] != Tag::kValue) return;
    call_in(scratch_.get(), [&] { save_value(type_, values_[group], out); });
    scratch_.reset();
  }

  void load(engine::GroupId group, engine::ByteReader& in) override {
    call_in(scratch_.get(), [&] { read(group, in); });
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

  // Raises and throws.
  void read(engine::GroupId group, engine::ByteReader& in) {
    const auto tag = in.fixed<Tag>();
    if (tag == Tag::kValue) {
      set(group, load_value(type_, in));
    } else if (tag == Tag::kNull) {
      clear(group, tag);
    } else if (tag != Tag::kNoRows) {
      throw engine::CorruptData("a latest value is of an unknown kind");
    }
  }

  void clear(engine::GroupId group, Tag tag) {
    if (tags_[group] == Tag::kValue && !by_value()) {
      memory_->deallocate(DatumGetPointer(values_[group]), size_of(values_[group]), kAlignment);
    }
    tags_[group] = tag;
  }

  void set(engine::GroupId group, Word value) {
    if (by_value()) {
      values_[group] = value;
    } else {
      const std::size_t size = size_of(value);
      if (tags_[group] != Tag::kValue || size != size_of(values_[group])) {
        clear(group, Tag::kNull);
        values_[group] = engine::to_word(memory_->allocate(size, kAlignment));
      }
      std::memmove(DatumGetPointer(values_[group]), engine::to_pointer(value), size);
    }
    tags_[group] = Tag::kValue;
  }

  ValueType type_;
  engine::Layout layout_;
  std::pmr::memory_resource* memory_;
  std::pmr::vector<Word> values_;
  std::pmr::vector<Tag> tags_;
  OwnedContext scratch_{"pg_weir latest value"};
};

}  // namespace

std::unique_ptr<engine::Aggregate> make_latest_value(const ValueType& type,
                                                     std::pmr::memory_resource* memory) {
  return std::make_unique<LatestValue>(type, memory);
}

}  // namespace weir::pg
