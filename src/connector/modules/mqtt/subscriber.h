// The source. The broker keeps its place, in a session: a message is acknowledged only once it is
// committed, and the broker sends again whatever was not.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <deque>
#include <exception>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "connector/connector.h"
#include "connector/json_text.h"
#include "connector/modules/mqtt/connection.h"

namespace weir::connector::mqtt {

class Subscriber final : public Source, Connection {
 public:
  Subscriber(const Stream& stream, std::string_view position)
      : Connection(stream, std::chrono::ceil<std::chrono::seconds>(std::chrono::microseconds(
                               stream.settings.number("session_expiry")))),
        topic_(stream.settings.text("topic")),
        qos_(static_cast<int>(stream.settings.number("qos"))),
        takes_retained_(stream.settings.flag("retained")),
        takes_headers_(std::ranges::count(stream.uses, Metadata::kHeaders) != 0) {
    if (position.empty()) return;
    const Settings saved = stream.flatten(position);
    subscribed_ = saved.find("topic").value_or("");
    count_ = saved.number("messages");
    is_in_doubt_ = was_in_doubt_ = saved.find("connecting").has_value();
  }

  void read(Messages& messages) override {
    // What came before a failure may never come again, so that was given first.
    if (failure_) {
      if (std::exchange(is_in_doubt_, was_in_doubt_) != was_in_doubt_) return;
      std::rethrow_exception(failure_);
    }
    received_.clear();
    bytes_ = 0;
    try {
      receive([&] { return received_.size() < kMostMessages && bytes_ < kMostBytes; });
    } catch (const Down&) {
      failure_ = std::current_exception();
    }
    for (const Message& message : received_) {
      messages.frames.push_back({message.bytes});
      messages.metadata.push_back({.source = message.topic, .headers = message.headers});
    }
    count_ += std::ssize(received_);
    if (!loss_.empty()) messages.losses.push_back(std::exchange(loss_, {}));
    if (is_open() && !is_accepted() && !subscribed_.empty() && !is_in_doubt_)
      is_in_doubt_ = is_uncommitted_ = true;
    is_uncommitted_ = is_uncommitted_ || !received_.empty() || !messages.losses.empty();
    if (!is_uncommitted_) committed();
  }

  void committed() override {
    is_uncommitted_ = false;
    try {
      if (!failure_) flush();
    } catch (const Down&) {
      failure_ = std::current_exception();
    }
  }

  [[nodiscard]] std::string position() const override {
    return position_head() + R"(, "messages": )" + std::to_string(count_) +
           (is_in_doubt_ ? R"(, "connecting": true)" : "") +
           (subscribed_.empty() ? "" : R"(, "topic": )" + json_string(subscribed_)) + "}";
  }

  [[nodiscard]] Wait wait() override {
    return failure_ ? Wait{.until = Clock::now()} : wait_for_broker(!is_uncommitted_);
  }

  [[nodiscard]] Health health() override { return {.is_up = is_up_}; }

 private:
  static constexpr std::size_t kMostMessages = 4096;
  static constexpr std::size_t kMostBytes = std::size_t{1} << 20U;

  using Text = std::unique_ptr<char, decltype(&std::free)>;

  struct Message {
    std::string topic;
    std::string bytes;
    std::vector<Header> headers;
    std::vector<Text> header_texts;
  };

  // A session may be there without its subscription, if the last connection was brief.
  void on_accepted(bool has_session) override {
    if (!subscribed_.empty() && (!has_session || was_in_doubt_)) {
      loss_ =
          (has_session ? "a connection was interrupted, and the broker may have lost the session; "
                         "if so, what was published to \""
                       : "the broker no longer has the session, so what was published to \"") +
          subscribed_ + "\" since the last connection is lost";
    }
    is_in_doubt_ = was_in_doubt_ = false;
    check(mosquitto_subscribe_v5(client(), nullptr, topic_.c_str(), qos_,
                                 is_version_5() ? MQTT_SUB_OPT_SEND_RETAIN_NEW : 0, nullptr));
    expect_answer(true);
  }

  // An earlier topic goes only now, so that there is no gap in what the two have in common.
  void on_subscribed(int granted) override {
    if (granted >= MQTT_RC_UNSPECIFIED) {
      throw Down(std::string("the broker refused the subscription: ") +
                 mosquitto_reason_string(granted));
    }
    if (granted < qos_) throw Down("the broker grants only QoS 0; give the stream qos = 0");
    if (subscribed_.empty() || subscribed_ == topic_) return on_unsubscribed();
    check(mosquitto_unsubscribe(client(), nullptr, subscribed_.c_str()));
    expect_answer(true);
  }

  void on_unsubscribed() override {
    subscribed_ = topic_;
    is_up_ = true;
    expect_answer(false);
  }

  void on_message(const mosquitto_message& given, const mosquitto_property* properties) override {
    if (!is_up_) expect_answer(true);  // which may be behind a long backlog
    // The flag is set only on what a subscription finds, not on what is published later.
    if (given.retain && !takes_retained_) return;
    Message& message = received_.emplace_back();
    message.topic = given.topic;
    if (given.payloadlen > 0)
      message.bytes.assign(static_cast<const char*>(given.payload), given.payloadlen);
    bytes_ += message.topic.size() + message.bytes.size();
    while (takes_headers_ && properties != nullptr) {
      char* name = nullptr;
      char* value = nullptr;
      properties = mosquitto_property_read_string_pair(properties, MQTT_PROP_USER_PROPERTY, &name,
                                                       &value, !message.headers.empty());
      if (properties == nullptr) break;
      message.header_texts.emplace_back(name, std::free);
      message.header_texts.emplace_back(value, std::free);
      message.headers.push_back({name == nullptr ? "" : name, value == nullptr ? "" : value});
      bytes_ += message.headers.back().name.size() + message.headers.back().value.size();
    }
  }

  std::string topic_;
  int qos_;
  bool takes_retained_;
  bool takes_headers_;

  std::string subscribed_;  // the topic that the session is known to have
  std::int64_t count_ = 0;  // of all messages ever given, for users to see
  std::string loss_;        // not yet given

  // To connect makes a session, so the broker says only once that it had none. The position is
  // therefore marked before it is asked, until the answer commits or the attempt is seen to fail.
  bool is_in_doubt_ = false;
  bool was_in_doubt_ = false;  // when this was opened

  bool is_up_ = false;
  bool is_uncommitted_ = false;
  std::exception_ptr failure_;

  std::deque<Message> received_;
  std::size_t bytes_ = 0;
};

}  // namespace weir::connector::mqtt
