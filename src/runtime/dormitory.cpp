#include "runtime/dormitory.h"

#include <algorithm>
#include <utility>

#include "runtime/router.h"

extern "C" {
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

constexpr int64 kScoutTime = 250'000;  // microseconds

}  // namespace

void Dormitory::set_taken(Bed& bed, bool is_taken) {
  if (std::exchange(bed.is_taken, is_taken) == is_taken) return;
  sleepers_ += is_taken ? 1 : -1;
  if (index_) index_->set_muted(bed.number, !is_taken);
}

void Dormitory::admit(const Task& task) {
  Bed& bed = beds_[task.view];
  if (bed.gate != *task.gate || bed.occasions != task.occasions) {
    index_.reset();
    bed.gate = *task.gate;
    bed.occasions = task.occasions;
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

Dormitory::Report Dormitory::scout(const stream::StreamLog& log, stream::Place head) {
  if (!index_) make_index();
  // After an error, it would be left with gates muted.
  std::unique_ptr<engine::GateIndex> index = std::move(index_);
  std::vector<Oid> concerned;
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
  for (const Oid view : concerned) index_->set_muted(beds_.at(view).number, false);
  if (concerned.size() == sleepers_) return {std::move(concerned), log.head.end(), head};
  return {std::move(concerned), reader.offset(0), std::min(reader.next_place(), head)};
}

}  // namespace weir::runtime
