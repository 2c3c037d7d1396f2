#include "runtime/steps/dormitory.h"

#include <algorithm>
#include <utility>

#include "catalog/schema.h"
#include "runtime/steps/router.h"

extern "C" {
#include "utils/acl.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

constexpr int64 kScoutTime = 250'000;  // microseconds

}  // namespace

bool owner_may_read(Oid view, Oid stream) {
  return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(view)) &&
         pg_class_aclcheck(stream, catalog::owner_of(view), ACL_SELECT) == ACLCHECK_OK;
}

void Dormitory::set_taken(Bed& bed, bool is_taken) {
  if (std::exchange(bed.is_taken, is_taken) == is_taken) return;
  sleepers_ += is_taken ? 1 : -1;
  if (index_) index_->set_muted(bed.number, !is_taken);
}

void Dormitory::admit(const Task& task) {
  priority =
      std::max({task.priority, task.effective_priority, is_empty() ? PG_INT32_MIN : priority});
  Bed& bed = beds_[task.view];
  if (bed.gate != *task.gate || bed.occasions != task.occasions) {
    index_.reset();
    bed.gate = *task.gate;
    bed.occasions = task.occasions;
  }
  bed.reads_directly = task.reads_directly;
  privileges_.add(task.positions[0].stream);
  for (const pg::RelationLock lock : task.locks) {
    if (!bed.reads_directly && lock.mode == AccessShareLock && lock.relation != task.definition)
      privileges_.add(lock.relation);
  }
  set_taken(bed, true);
}

void Dormitory::release(Oid view) { set_taken(beds_.at(view), false); }

void Dormitory::forget(Oid view) {
  const auto bed = beds_.find(view);
  if (bed == beds_.end()) return;
  set_taken(bed->second, false);
  index_.reset();
  beds_.erase(bed);
}

std::vector<Oid> Dormitory::sleepers() const {
  std::vector<Oid> views;
  for (const auto& [view, bed] : beds_) {
    if (bed.is_taken) views.push_back(view);
  }
  return views;
}

void Dormitory::make_index() {
  std::vector<const engine::Gate*> gates;
  indexed_.clear();
  heeded_ = 0;
  for (auto& [view, bed] : beds_) {
    bed.number = gates.size();
    gates.push_back(&bed.gate);
    indexed_.push_back(view);
    heeded_ |= bed.occasions;
  }
  index_ = std::make_unique<engine::GateIndex>(gates);
  index_->mute_on_match();
  for (const auto& [view, bed] : beds_) index_->set_muted(bed.number, !bed.is_taken);
}

// Only a step can tell for sure, but for most queries there is a quick way.
std::vector<Oid> Dormitory::find_doubtful(Oid stream) {
  std::vector<Oid> views;
  for (const auto& entry : beds_) {
    const Oid view = entry.first;
    if (entry.second.is_taken &&
        !(entry.second.reads_directly && pg::call([&] { return owner_may_read(view, stream); }))) {
      views.push_back(view);
    }
  }
  return views;
}

Dormitory::Report Dormitory::scout(const stream::StreamLog& log, stream::Place head) {
  if (!index_) make_index();
  // After an error, it would be left with gates muted.
  std::unique_ptr<engine::GateIndex> index = std::move(index_);
  std::vector<Oid> concerned;
  // It takes the place of the old one only if all goes well.
  std::optional<Dependencies> renewed;
  if (privileges_.have_changed()) {
    renewed = privileges_.renewed();
    concerned = find_doubtful(log.stream);
    for (const Oid view : concerned) index->set_muted(beds_.at(view).number, true);
  }
  plan::Occasions awaited_occasions = heeded_;
  const stream::Stretch stretch{log, offset};
  Snapshot snapshot = pg::call([] { return RegisterSnapshot(GetActiveSnapshot()); });
  stream::MergedReader reader(
      {&stretch, 1}, snapshot,
      {(heeded_ & plan::kLateEvent) != 0, (heeded_ & plan::kPunctuation) != 0});
  const TimestampTz deadline = GetCurrentTimestamp() + kScoutTime;

  const auto look_at = [&](const stream::Delivery& delivery) {
    if (delivery.kind == stream::Delivery::Kind::kEvents) {
      for (const auto& match :
           index->match(columns_of(*delivery.events), delivery.first, delivery.count))
        concerned.push_back(indexed_[match.gate]);
    }
    const plan::Occasions occasions = occasions_in(delivery, awaited_occasions);
    if (occasions == 0) return;
    awaited_occasions &= ~occasions;
    for (const auto& [view, bed] : beds_) {
      if ((bed.occasions & occasions) == 0 || index->is_muted(bed.number)) continue;
      index->set_muted(bed.number, true);
      concerned.push_back(view);
    }
  };
  for (std::span<const stream::Delivery> next;
       concerned.size() < sleepers_ && !(next = reader.next()).empty();) {
    pg::check_for_interrupts();
    std::ranges::for_each(next, look_at);
    if (GetCurrentTimestamp() > deadline) reader.stop_soon();
  }
  pg::call([&] { UnregisterSnapshot(snapshot); });
  index_ = std::move(index);
  if (renewed) privileges_ = std::move(*renewed);
  for (const Oid view : concerned) index_->set_muted(beds_.at(view).number, false);
  if (concerned.size() == sleepers_) return {std::move(concerned), log.head.end(), head};
  return {std::move(concerned), reader.offset(0), std::min(reader.next_place(), head)};
}

}  // namespace weir::runtime
