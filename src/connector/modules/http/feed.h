// The source: it asks for a URL again and again, and cuts each response into messages.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "connector/connector.h"
#include "connector/json_text.h"
#include "connector/modules/http/client.h"
#include "connector/modules/http/event_stream.h"
#include "connector/percent_coding.h"

namespace weir::connector::http {

class Feed final : public Source {
 public:
  Feed(const Stream& stream, std::string_view position)
      : stream_(stream),
        client_(stream.settings),
        url_(client_.url().text()),
        limit_(stream.settings.number("max_message_size")),
        interval_(stream.settings.number("poll_interval")) {
    if (position.empty()) return;
    const Settings saved = stream.flatten(position);
    if (saved.find("url") != percent_encoded(url_, "")) return;
    for (Mark* mark : {&etag_, &last_modified_, &last_event_id_})
      mark->value = percent_decoded(saved.find(mark->name).value_or(""));
  }

  void read(Messages& messages) override {
    // What came before a failure may never come again, so that was given first.
    if (client_.failure()) throw Down(*client_.failure());
    if (!client_.is_busy()) {
      if (Clock::now() < next_request_) return;
      request();
    }
    client_.advance();
    if (framing_ == Framing::kUnknown && client_.head() != nullptr)
      begin(*client_.head(), messages);
    if (framing_ == Framing::kDocument) read_document(messages);
    if (framing_ == Framing::kLines) read_lines(messages);
    if (framing_ == Framing::kEvents) read_events(messages);
    if (client_.has_ended() && !client_.failure()) finish();
  }

  [[nodiscard]] std::string position() const override {
    std::string json = position_head() + R"(, "url": )" + json_string(percent_encoded(url_, ""));
    for (const Mark* mark : {&etag_, &last_modified_, &last_event_id_}) {
      if (!mark->value.empty())
        json +=
            ", " + json_string(mark->name) + ": " + json_string(percent_encoded(mark->value, "%"));
    }
    return json + "}";
  }

  [[nodiscard]] Wait wait() override {
    return client_.is_busy() ? client_.wait() : Wait{.until = next_request_};
  }

  [[nodiscard]] Health health() override { return {.is_up = is_up_}; }

 private:
  static constexpr const char* kCut =
      "the response has no length, and ends in the middle of a line or a document";

  enum class Framing : std::uint8_t { kUnknown, kDocument, kLines, kEvents };

  // A part of the position, and the header that tells it to the peer.
  struct Mark {
    const char* name;
    const char* header;
    std::string value = {};
  };

  void request() {
    std::vector<std::string> headers{stream_.settings.text("framing") == "sse"
                                         ? "Accept: text/event-stream"
                                         : "Accept: " + stream_.media_type + ", */*;q=0.9"};
    for (const Mark* mark : {&etag_, &last_modified_, &last_event_id_}) {
      if (!mark->value.empty() && mark->value.find_first_of("\r\n") == std::string::npos)
        headers.push_back(mark->header + mark->value);
    }
    next_request_ = Clock::now() + interval_;
    client_.start(std::move(headers));
  }

  [[nodiscard]] Framing framing_of(const Head& head) const {
    constexpr std::array kLineTypes{"application/jsonl",       "application/jsonlines",
                                    "application/ndjson",      "application/stream+json",
                                    "application/x-jsonlines", "application/x-ndjson"};
    const std::string& option = stream_.settings.text("framing");
    if (option == "document") return Framing::kDocument;
    if (option == "lines") return Framing::kLines;
    const std::string field = head.field("content-type");
    const std::string type =
        lower_case(trimmed(std::string_view(field).substr(0, field.find(';'))));
    if (option == "sse" || type == "text/event-stream") return Framing::kEvents;
    return std::ranges::count(kLineTypes, type) != 0 ? Framing::kLines : Framing::kDocument;
  }

  void begin(const Head& head, Messages& messages) {
    if (head.status == 304 || head.status == 204) return finish();
    // Not an option, but how the client of a schema registry asks to be told of a 404.
    if (head.status == 404 && stream_.settings.find("may_be_missing")) {
      add(messages, {}, 0);
      return finish();
    }
    if (!head.is_success()) throw Down(head.summary(), head.retry_after);
    framing_ = framing_of(head);
    buffer_ = {};
    offset_ = 0;
    used_ = 0;
    is_cut_ = false;
    if (framing_ == Framing::kLines) framer_ = stream_.framer({});
    if (framing_ == Framing::kEvents) parser_.emplace(limit_, last_event_id_.value);
  }

  // The validators move only here, so that a response which breaks off is asked for again.
  void finish() {
    const Head& head = *client_.head();
    if (framing_ == Framing::kEvents) {
      etag_.value = last_modified_.value = "";
      next_request_ = Clock::now() + std::clamp<Clock::duration>(
                                         retry_, std::chrono::milliseconds(100), kLongestDelay);
    } else if (framing_ != Framing::kUnknown && !is_cut_) {
      etag_.value = validator(head.field("etag"));
      // It counts whole seconds, so it would hide a second change within the one that it names.
      const std::string time = head.field("last-modified");
      last_modified_.value = time == head.field("date") ? "" : validator(time);
    }
    next_request_ = std::max(next_request_, Clock::now() + head.retry_after);
    framing_ = Framing::kUnknown;
    is_up_ = true;
    client_.stop();
  }

  static std::string validator(const std::string& field) {
    return field.size() > EventStream::kLongestName || has_control(field) ? "" : field;
  }

  Metadata& add(Messages& messages, const format::Frame& frame, std::int64_t offset) {
    messages.frames.push_back(frame);
    return messages.metadata.emplace_back(Metadata{.source = url_, .offset = offset});
  }

  // A broken connection may look like the end of a body, and part of a row of CSV would decode.
  // `rest` is what `framer` has left of the body.
  [[nodiscard]] bool ends_within_message(const format::Framer& framer,
                                         std::string_view rest) const {
    std::vector<format::Frame> frames;
    stream_.framer(framer.saved())->cut(rest, true, frames);
    return !frames.empty();
  }

  // A raw document may end with any byte.
  [[nodiscard]] bool is_cut_document() const {
    if (client_.head()->has_marked_end || stream_.media_type == "application/octet-stream")
      return false;
    const std::unique_ptr<format::Framer> framer = stream_.framer({});
    std::vector<format::Frame> frames;
    const std::size_t used = framer->cut(buffer_, false, frames);
    return ends_within_message(*framer, std::string_view(buffer_).substr(used));
  }

  void read_document(Messages& messages) {
    buffer_ += client_.take_body();
    if (buffer_.size() <= limit_) {
      if (!client_.has_ended() || client_.failure()) return;
      if (is_cut_document()) throw Down(kCut);
    }
    if (!buffer_.empty()) add(messages, {buffer_}, 0);
    finish();
  }

  void read_lines(Messages& messages) {
    buffer_.erase(0, used_);
    offset_ += static_cast<std::int64_t>(used_);
    buffer_ += client_.take_body();
    const bool has_ended = client_.has_ended() && !client_.failure();
    const bool is_whole = has_ended && client_.head()->has_marked_end;
    std::vector<format::Frame> frames;
    used_ = framer_->cut(buffer_, is_whole, frames);
    const std::string_view rest = std::string_view(buffer_).substr(used_);
    is_cut_ = has_ended && !is_whole && ends_within_message(*framer_, rest);
    if (is_cut_) frames.push_back({.bytes = rest, .fault = kCut, .start = used_});
    for (const format::Frame& frame : frames)
      add(messages, frame, offset_ + static_cast<std::int64_t>(frame.start));
    is_up_ = is_up_ || !client_.failure();
  }

  void read_events(Messages& messages) {
    events_.clear();
    parser_->feed(client_.take_body(), events_);
    last_event_id_.value = parser_->last_id();
    retry_ = parser_->retry().value_or(retry_);
    types_.resize(events_.size());
    for (std::size_t i = 0; i < events_.size(); ++i) {
      const EventStream::Event& event = events_[i];
      if (event.data.empty()) continue;  // a heartbeat
      types_[i] = {"event", event.type};
      Metadata& metadata = add(messages, {event.data}, event.offset);
      metadata.headers = {&types_[i], 1};
      if (event.id) metadata.key = *event.id;
    }
    is_up_ = is_up_ || !client_.failure();
  }

  const Stream& stream_;
  Client client_;
  std::string url_;
  std::size_t limit_;
  std::chrono::microseconds interval_;

  Mark etag_{"etag", "If-None-Match: "};
  Mark last_modified_{"last_modified", "If-Modified-Since: "};
  Mark last_event_id_{"last_event_id", "Last-Event-ID: "};

  Clock::time_point next_request_;
  std::chrono::milliseconds retry_{1000};
  bool is_up_ = false;

  // Of the response in hand. The messages that were last given point into these.
  Framing framing_ = Framing::kUnknown;
  std::string buffer_;
  std::int64_t offset_ = 0;  // of the buffer in the body
  std::size_t used_ = 0;     // of the buffer, by the framer
  bool is_cut_ = false;
  std::unique_ptr<format::Framer> framer_;
  std::optional<EventStream> parser_;
  std::vector<EventStream::Event> events_;
  std::vector<Header> types_;
};

}  // namespace weir::connector::http
