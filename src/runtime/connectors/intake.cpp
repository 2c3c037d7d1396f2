#include "runtime/connectors/intake.h"

#include <algorithm>

#include "connector/json_text.h"
#include "connector/option_values.h"
#include "connector/schema_registry.h"
#include "format/framing.h"
#include "pg/utf8.h"
#include "runtime/connectors/event_maker.h"
#include "runtime/connectors/letters.h"
#include "runtime/connectors/seen_keys.h"
#include "stream/backlog.h"

namespace weir::runtime {
namespace {

using connector::Clock;
using connector::Messages;

// A transaction ends after this long, so that views and the other streams go on.
constexpr auto kLongestIntake = std::chrono::milliseconds(100);
constexpr auto kBacklogRetry = std::chrono::milliseconds(20);

// So many rows stay in the processor's cache between the passes over them.
constexpr std::size_t kRowsAtOnce = 1024;

// A source has asked for the times of messages whose schemas have yet to be fetched.
struct TimesUnknown : std::exception {};

void check_version(const std::string& version) {
  if (version == std::to_string(connector::kPositionVersion)) return;
  pg::call([&] {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("the stream's position is of version %s, and this pg_weir reads only version "
                   "%d: install the pg_weir that wrote it",
                   connector::readable(version), connector::kPositionVersion));
  });
}

class Intake final : public Carrier {
 public:
  Intake(const connector::Definition& definition, const catalog::Connection& row)
      : Carrier(definition, row.identity),
        limit_(definition.settings),
        decoder_(definition.format->decoder(definition.settings, definition.fields)),
        maker_(definition) {
    if (definition.settings.find("registry_url")) registry_.emplace(definition.settings, *decoder_);
    if (definition.event_time) {
      stream_.event_times = [this](const Messages& messages, std::vector<int64>& times) {
        if (registry_ && registry_->want_schemas_of(messages)) throw TimesUnknown();
        times.assign(messages.frames.size(), PG_INT64_MIN);
        decode(messages, false, [&](const DecodedRows& rows) { maker_.note_times(rows, times); });
      };
    }
    if (row.position != nullptr) {
      position_ = pg::call([&] { return pg::to_utf8(row.position); });
      check_version(stream_.flatten(position_).find("version").value_or("none"));
    }
    const Shield shield(definition);
    source_ = definition.connector->source(stream_, position_);
  }

  void carry(catalog::Connection& row) override {
    const catalog::StreamOptions options =
        pg::call([&] { return catalog::stream_options(definition_.stream); });
    is_held_back_ =
        pg::call([&] { return stream::excess_backlog(definition_.stream, options); }).has_value();
    if (is_held_back_) return;
    const Clock::time_point deadline = Clock::now() + kLongestIntake;
    bool has_taken = false;
    do {
      pg::check_for_interrupts();
      if (!read()) break;
      has_more_ = !messages_.frames.empty();
      has_taken = has_taken || has_more_;
      take();
      if (next_position_ == position_) continue;
      position_ = next_position_;
      row.position = pg::call([&] { return pg::from_utf8(position_); });
    } while (messages_.is_unfinished ||
             (has_more_ && !options.max_backlog && Clock::now() < deadline));
    if (has_taken && !definition_.key.empty()) pg::call([&] { forget_old_keys(definition_); });
  }

  void committed() override {
    if (!is_held_back_ && !awaits_schemas()) source_->committed();
  }

  connector::Wait wait() override {
    if (is_held_back_) return {Clock::now() + kBacklogRetry};
    if (awaits_schemas()) return registry_->wait();
    return has_more_ ? connector::Wait{Clock::time_point()} : source_->wait();
  }

  connector::Health health() override {
    if (awaits_schemas()) return {.trouble = registry_->trouble()};
    connector::Health health = source_->health();
    if (is_held_back_) health.notice = "nothing is read while a query is max_backlog behind";
    return health;
  }

 private:
  [[nodiscard]] bool awaits_schemas() const { return registry_ && registry_->is_busy(); }

  // Returns whether there are messages_ to take. If not, they are held for a later call, and the
  // source is left alone meanwhile.
  bool read() {
    const Shield shield(definition_);
    if (!awaits_schemas()) read_source();
    if (awaits_schemas()) registry_->advance();
    return !awaits_schemas();
  }

  void read_source() {
    messages_.frames.clear();
    messages_.metadata.clear();
    messages_.losses.clear();
    messages_.is_unfinished = false;
    try {
      source_->read(messages_);
    } catch (const TimesUnknown&) {
      // Without the times it would merge its partitions out of order, and make events late.
      messages_ = {};
      next_position_ = position_;
      source_.reset();
      source_ = definition_.connector->source(stream_, position_);
      return;
    }
    next_position_ = source_->position();
    if (registry_) registry_->want_schemas_of(messages_);
  }

  void take() {
    for (const std::string& loss : messages_.losses)
      pg::call([&] { record_loss(definition_.stream, loss); });
    decode(messages_, true, [&](const DecodedRows& rows) { maker_.write(rows); });
  }

  [[nodiscard]] bool is_decodable(const format::Frame& frame) const {
    return frame.bytes.data() != nullptr && frame.fault.empty() &&
           frame.bytes.size() <= limit_.bytes();
  }

  // Gives `visit` the rows of all messages, in order.
  template <typename Visit>
  void decode(const Messages& messages, bool records_rejects, Visit visit) {
    const std::span frames(messages.frames);
    for (std::size_t first = 0; first < frames.size();) {
      std::size_t end = first;
      while (end < std::min(frames.size(), first + kRowsAtOnce) && is_decodable(frames[end])) ++end;
      const format::Decoded& decoded = end > first
                                           ? decoder_->decode(frames.subspan(first, end - first))
                                           : undecodable(frames[end++]);
      const std::span metadata = std::span(messages.metadata).subspan(first);
      for (std::size_t row = 0; row < decoded.rows.size(); row += kRowsAtOnce) {
        const std::size_t count = std::min(kRowsAtOnce, decoded.rows.size() - row);
        visit(DecodedRows{decoded, metadata, first, row, static_cast<engine::Row>(count)});
      }
      for (const format::Reject& reject : decoded.rejects) {
        if (!records_rejects) break;
        const char* cause = pg::call([&] { return connector::readable(reject.cause); });
        maker_.reject(reject.piece.bytes, metadata[reject.piece.message], cause);
      }
      first = end;
    }
  }

  // What a decoder would give for a message that it is not to see.
  const format::Decoded& undecodable(const format::Frame& frame) {
    made_up_ = {};
    const format::Frame checked = limit_.frame(frame.bytes, 0, frame.bytes.size());
    const std::string_view fault = frame.fault.empty() ? checked.fault : frame.fault;
    if (!fault.empty()) {
      made_up_.rejects.push_back({{0, checked.bytes}, std::string(fault)});
    } else {
      made_up_.rows.push_back({});
      made_up_.columns.assign(definition_.fields.size(), {format::kAbsent});
    }
    return made_up_;
  }

  format::SizeLimit limit_;
  std::unique_ptr<format::Decoder> decoder_;
  std::optional<connector::SchemaRegistry> registry_;
  format::Decoded made_up_;
  EventMaker maker_;
  std::unique_ptr<connector::Source> source_;
  Messages messages_;
  std::string position_;
  std::string next_position_;  // after messages_
  bool has_more_ = false;
  bool is_held_back_ = false;  // by max_backlog
};

}  // namespace

std::unique_ptr<Carrier> open_intake(const connector::Definition& definition,
                                     const catalog::Connection& row) {
  return std::make_unique<Intake>(definition, row);
}

}  // namespace weir::runtime
