#include "pg/equal_values.h"

#include "engine/hashing.h"
#include "pg/memory.h"

namespace weir::pg {

using engine::GroupId;
using engine::kNoGroup;

// The server's functions, set up for one batch: what they cache must not outlive the transaction.
//
// Each call is guarded by itself, since the frames of a container lie between the calls. That is
// affordable because only bytes that were never seen before get here.
class EqualValues::Calls {
 public:
  Calls(EqualValues& owner, engine::Arena& arena) : owner_(owner), arena_(arena) {
    const KeyComparison& comparison = owner.comparison_;
    call([&] {
      fmgr_info_cxt(comparison.compare, &compare_, functions_.get());
      if (OidIsValid(comparison.hash)) fmgr_info_cxt(comparison.hash, &hash_, functions_.get());
    });
    owner.calls_ = this;
  }
  Calls(const Calls&) = delete;
  Calls& operator=(const Calls&) = delete;
  ~Calls() { owner_.calls_ = nullptr; }

  // Gives up the memory that dealing with the last value took.
  void next_value() {
    check_for_interrupts();
    garbage_.reset();
    arena_.rewind(start_);
  }

  // Good until next_value().
  Datum value(GroupId id) { return owner_.values_.value(id, arena_); }

  std::uint64_t hash(Datum value) {
    const Datum hash = call_in(garbage_.get(), [&] {
      return FunctionCall1Coll(&hash_, owner_.comparison_.collation, value);
    });
    return engine::hash_word(DatumGetUInt32(hash));
  }

  Datum compare(Datum left, Datum right) {
    return call_in(garbage_.get(), [&] {
      return FunctionCall2Coll(&compare_, owner_.comparison_.collation, left, right);
    });
  }

 private:
  EqualValues& owner_;
  engine::Arena& arena_;
  engine::Arena::Mark start_ = arena_.mark();
  OwnedContext functions_{"pg_weir key functions"};
  OwnedContext garbage_{"pg_weir key comparison"};
  FmgrInfo hash_{};
  FmgrInfo compare_{};
};

bool EqualValues::Less::operator()(GroupId left, GroupId right) const {
  return (*this)(left, Value{owner->calls_->value(right)});
}

bool EqualValues::Less::operator()(GroupId left, Value right) const {
  return DatumGetInt32(owner->calls_->compare(owner->calls_->value(left), right.datum)) < 0;
}

bool EqualValues::Less::operator()(Value left, GroupId right) const {
  return DatumGetInt32(owner->calls_->compare(left.datum, owner->calls_->value(right))) < 0;
}

EqualValues::EqualValues(const KeyComparison& comparison, const engine::ByteInterner& values,
                         std::pmr::memory_resource* memory)
    : comparison_(comparison),
      values_(values),
      classes_(memory),
      hashed_(memory),
      ordered_(Less{this}, memory) {}

GroupId EqualValues::find_hashed(Datum value, std::uint64_t hash) const {
  return hashed_.find(
      hash, [&](GroupId id) { return DatumGetBool(calls_->compare(calls_->value(id), value)); });
}

GroupId EqualValues::classify(GroupId id) {
  if (comparison_.method == KeyMethod::kOrdered) return *ordered_.insert(id).first;
  const Datum value = calls_->value(id);
  const std::uint64_t hash = calls_->hash(value);
  if (const GroupId known = find_hashed(value, hash); known != kNoGroup) return known;
  hashed_.add(hash, id);
  return id;
}

GroupId EqualValues::find_value(Datum value) {
  if (comparison_.method == KeyMethod::kHashed) return find_hashed(value, calls_->hash(value));
  const auto found = ordered_.find(Less::Value{value});
  return found == ordered_.end() ? kNoGroup : *found;
}

void EqualValues::catch_up(engine::Arena& arena) {
  if (classes_.size() == values_.size()) return;
  Calls calls(*this, arena);
  while (classes_.size() < values_.size()) {
    calls.next_value();
    classes_.push_back(classify(static_cast<GroupId>(classes_.size())));
  }
}

void EqualValues::find(const engine::Word* values, engine::Selection rows, engine::Word* classes,
                       engine::Arena& arena) {
  if (rows.empty()) return;
  Calls calls(*this, arena);
  for (const engine::Row row : rows) {
    calls.next_value();
    classes[row] = find_value(values[row]);
  }
}

}  // namespace weir::pg
