// The connector `mqtt`. Its parts are in mqtt/.
// Needs: libmosquitto
#include <array>
#include <memory>

#include "connector/connector.h"
#include "connector/modules/mqtt/publisher.h"
#include "connector/modules/mqtt/subscriber.h"

namespace weir::connector::mqtt {
namespace {

using Place = Option::Place;
using Type = Option::Type;
using Use = Option::Use;

constexpr std::array kOptions{
    Option{.name = "host", .place = Place::kServer, .is_required = true},
    Option{.name = "port", .type = Type::kInteger, .place = Place::kServer},
    Option{.name = "tls", .type = Type::kBoolean, .place = Place::kServer, .otherwise = "false"},
    Option{.name = "ca_file", .place = Place::kServer},
    Option{.name = "protocol",
           .type = Type::kChoice,
           .place = Place::kServer,
           .otherwise = "5",
           .choices = "5, 3.1.1"},
    Option{.name = "user", .place = Place::kMapping},
    Option{.name = "password", .place = Place::kMapping},
    Option{.name = "topic", .is_required = true},
    Option{.name = "timeout", .type = Type::kDuration, .otherwise = "1 minute"},
    Option{.name = "qos", .type = Type::kInteger, .use = Use::kIn, .otherwise = "1"},
    Option{
        .name = "session_expiry", .type = Type::kDuration, .use = Use::kIn, .otherwise = "7 days"},
    Option{.name = "retained", .type = Type::kBoolean, .use = Use::kIn, .otherwise = "true"},
    Option{.name = "retained", .type = Type::kBoolean, .use = Use::kOut, .otherwise = "false"}};

constexpr std::array kMetadata{Metadata::kSource, Metadata::kHeaders};

void check_server(const Settings& settings) {
  const std::string& host = settings.text("host");
  if (host.empty() || host.find_first_of("/@ ") != std::string::npos ||
      std::ranges::count(host, ':') == 1) {
    throw BadSetting("option \"host\" is not a host's name or address",
                     "Leave out the scheme, and give the port as the option \"port\".");
  }
  // With port 0 the library would take the host for the path of a socket.
  if (settings.find("port") &&
      (settings.number("port") < 1 || settings.number("port") > UINT16_MAX))
    throw BadSetting("option \"port\" must be from 1 to 65535");
  if (settings.find("ca_file") && !settings.flag("tls"))
    throw BadSetting("option \"ca_file\" is of no use without TLS", "Add tls 'true'.");
}

void check_stream(const Settings& settings, bool is_out) {
  const std::string& topic = settings.text("topic");
  if (is_out) {
    if (is_topic(topic)) return;
    throw BadSetting("cannot publish to the topic \"" + topic + "\"",
                     "Name one topic, without + or #.");
  }
  if (topic.empty() || !is_mqtt_text(topic) || mosquitto_sub_topic_check(topic.c_str()) != 0) {
    throw BadSetting("cannot subscribe to the topic \"" + topic + "\"",
                     "A wildcard is a whole level: + any one, and # all at the end.");
  }
  // At QoS 2 the library sends PUBREC, and keeps the message to itself until PUBREL. The broker has
  // then let it go, so a crash in between would lose it.
  if (settings.number("qos") > 1) {
    throw BadSetting(
        "option \"qos\" must be 0 or 1",
        "QoS 1 also gets what is published at QoS 2. The option \"dedup_key\" drops repeats.");
  }
}

constexpr Connector kConnector{
    .options = kOptions,
    .metadata_in = kMetadata,
    .metadata_out = kMetadata,
    .check_server = check_server,
    .check_stream = check_stream,
    .source = [](const Stream& stream, std::string_view position) -> std::unique_ptr<Source> {
      return std::make_unique<Subscriber>(stream, position);
    },
    .sink = [](const Stream& stream) -> std::unique_ptr<Sink> {
      return std::make_unique<Publisher>(stream);
    }};

}  // namespace
}  // namespace weir::connector::mqtt

const weir::connector::Connector* weir_connector() { return &weir::connector::mqtt::kConnector; }
