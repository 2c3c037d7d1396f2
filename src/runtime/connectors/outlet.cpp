#include "runtime/connectors/outlet.h"

#include <algorithm>
#include <deque>
#include <map>

#include "catalog/progress.h"
#include "connector/option_values.h"
#include "format/framing.h"
#include "pg/transaction.h"
#include "runtime/connectors/event_speller.h"
#include "runtime/connectors/letters.h"
#include "runtime/faults.h"
#include "runtime/functions/event_json.h"
#include "stream/client_reader.h"
#include "stream/followers.h"

extern "C" {
#include "access/xlog.h"
#include "access/xlog_internal.h"
}

namespace weir::runtime {
namespace {

using engine::Row;

constexpr int64 kMostSentInTurn = 16 * 1024;

// Events that cannot be sent wait for those before them, and take memory meanwhile.
constexpr std::size_t kMostFailuresHeld = 4096;

// On a new page, the next record would go after a header that cannot yet be flushed. Raises.
void flush_all_wal() {
  XLogRecPtr end = GetXLogInsertRecPtr();
  if (end % XLOG_BLCKSZ == SizeOfXLogShortPHD ||
      XLogSegmentOffset(end, wal_segment_size) == SizeOfXLogLongPHD)
    end -= end % XLOG_BLCKSZ;
  XLogFlush(end);
}

class Outlet final : public Carrier {
 public:
  Outlet(const connector::Definition& definition, const catalog::Connection& row)
      : Carrier(definition, row.identity),
        encoder_(definition.format->encoder(definition.settings, definition.fields)),
        speller_(definition),
        limit_(definition.settings),
        next_(row.next_event) {
    const Shield shield(definition);
    sink_ = definition.connector->sink(stream_);
  }

  void carry(catalog::Connection& row) override {
    settle(row);
    if (send_some()) settle(row);
  }

  void committed() override {}

  connector::Wait wait() override {
    return has_more_ && room() > 0 ? connector::Wait{connector::Clock::time_point()}
                                   : sink_->wait();
  }

  connector::Health health() override { return sink_->health(); }

  [[nodiscard]] bool has_news() const override {
    return !has_more_ && stream::arrivals(definition_.stream) != arrivals_;
  }

 private:
  [[nodiscard]] int64 room() const {
    if (failures_.size() >= kMostFailuresHeld) return 0;
    return static_cast<int64>(std::min<std::size_t>(sink_->room(), kMostSentInTurn));
  }

  // Returns whether there were any.
  bool send_some() {
    arrivals_ = stream::arrivals(definition_.stream);
    const int64 head = pg::call([&] {
      return pg::with_latest_snapshot(
          [&] { return catalog::read_head(definition_.stream).events; });
    });
    const int64 count = std::min(head - next_, room());
    if (count > 0) {
      // A crash could otherwise give an event's number to another, and its ID with it.
      pg::call(flush_all_wal);
      read(next_, count, [&](stream::EventBatch& batch, Row first, Row end) {
        send(batch, first, end);
        return true;
      });
    }
    has_more_ = next_ < head;
    return count > 0;
  }

  void read(int64 first, int64 count, const stream::VisitEvents& visit) const {
    if (!stream::read_events(definition_.stream, first, count, visit))
      throw engine::CorruptData("the log lacks events that its connector has yet to send");
  }

  // Spelling a value can fail, and only then is the subtransaction ended.
  void send(stream::EventBatch& batch, Row row, Row end) {
    speller_.begin_batch(batch);
    while (row < end) {
      std::optional<connector::Down> down;
      const auto failure = pg::try_subtransaction([&] {
        const Shield shield(definition_);
        for (; row < end; ++row, ++next_) {
          scratch_.reset();
          pg::call_in(scratch_.get(), [&] { speller_.spell(row); });
          try {
            send_spelt();
          } catch (const connector::Down& thrown) {
            down = thrown;
            return;
          }
        }
      });
      if (down) throw connector::Down(*down);
      if (!failure) return;
      if (!is_fault_of_data(*failure) || failure->sqlstate() == ERRCODE_INTERNAL_ERROR)
        throw pg::Error(*failure);
      failures_[next_++] = failure->what();
      ++row;
    }
  }

  void send_spelt() {
    message_.clear();
    try {
      encoder_->encode(speller_.fields(), message_);
    } catch (const format::Unencodable& error) {
      return note_failure(next_, error.what());
    }
    if (message_.size() > limit_.bytes()) return note_failure(next_, limit_.fault());
    const std::string id = stream_.identity + '-' + std::to_string(next_);
    sink_->send({id, message_, speller_.metadata()});
    under_way_.push_back(next_);
  }

  void note_failure(int64 event, std::string_view cause) {
    failures_[event] = pg::call_in(scratch_.get(), [&] { return connector::readable(cause); });
  }

  void settle(catalog::Connection& row) {
    std::vector<connector::Sink::Refusal> refusals;
    const int64 settled = [&] {
      const Shield shield(definition_);
      return sink_->advance(refusals);
    }();
    for (const connector::Sink::Refusal& refusal : refusals)
      note_failure(under_way_.at(refusal.message - settled_), refusal.cause);
    under_way_.erase(under_way_.begin(), under_way_.begin() + (settled - settled_));
    settled_ = settled;
    row.next_event = under_way_.empty() ? next_ : under_way_.front();
    for (; !failures_.empty() && failures_.begin()->first < row.next_event;
         failures_.erase(failures_.begin()))
      record(failures_.begin()->first, failures_.begin()->second);
  }

  // Not within read(), which gives up the locks that are taken there.
  void record(int64 event, const std::string& cause) {
    scratch_.reset();
    Datum object = 0;
    read(event, 1, [&](stream::EventBatch& batch, Row first, Row end) {
      object = pg::call_in(scratch_.get(), [&] {
        return EventJson(definition_.stream, definition_.stream).objects(batch, first, end)[0];
      });
      return false;
    });
    pg::call_in(scratch_.get(), [&] { record_unsent(definition_.stream, object, cause.c_str()); });
  }

  std::unique_ptr<format::Encoder> encoder_;
  EventSpeller speller_;
  format::SizeLimit limit_;
  std::unique_ptr<connector::Sink> sink_;
  pg::OwnedContext scratch_{"pg_weir outlet"};
  std::string message_;

  int64 next_;                             // the first event that has not been given to the sink
  std::deque<int64> under_way_;            // the events of the messages that it has not settled
  int64 settled_ = 0;                      // the messages before those
  std::map<int64, std::string> failures_;  // by event; not yet recorded
  uint64 arrivals_ = 0;
  bool has_more_ = true;
};

}  // namespace

std::unique_ptr<Carrier> open_outlet(const connector::Definition& definition,
                                     const catalog::Connection& row) {
  return std::make_unique<Outlet>(definition, row);
}

}  // namespace weir::runtime
