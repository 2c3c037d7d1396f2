#include "connector/schema_registry.h"

#include <algorithm>
#include <utility>

#include "connector/registry.h"
#include "connector/retry.h"
#include "pg/error.h"

namespace weir::connector {
namespace {

constexpr std::size_t kLargestAnswer = std::size_t{16} << 20U;

const Connector& http_connector() {
  return *pg::call([] { return &find_connector("http"); });
}

Settings registry_request(const Settings& settings) {
  Settings request{{{"server.url", settings.text("registry_url")},
                    {"framing", "document"},
                    {"may_be_missing", "1"},
                    {"timeout", "30000000"},
                    {"poll_interval", "1000000"},
                    {"max_message_size", std::to_string(kLargestAnswer)}}};
  for (const auto& [ours, theirs] : {std::pair("registry_user", "user"),
                                     {"registry_password", "password"},
                                     {"ca_file", "ca_file"}}) {
    if (const auto value = settings.find(ours)) request.values[theirs] = *value;
  }
  return request;
}

}  // namespace

void check_registry_url(const Settings& settings) {
  if (!settings.find("registry_url")) return;
  try {
    http_connector().check_server(registry_request(settings));
  } catch (const BadSetting& bad) {
    throw BadSetting(std::string("invalid value for option \"registry_url\": ") + bad.what(),
                     "Write it like https://example.com:8081, and give a user mapping the options "
                     "\"registry_user\" and \"registry_password\" if they are needed.");
  }
}

SchemaRegistry::SchemaRegistry(const Settings& settings, format::Decoder& decoder)
    : http_(http_connector()),
      decoder_(decoder),
      largest_message_(settings.number("max_message_size")) {
  request_.settings = registry_request(settings);
  request_.media_type = "application/vnd.schemaregistry.v1+json";
  // For telling an answer that was cut short, which would make dead letters of good messages.
  request_.framer = [this](std::string_view saved) {
    return std::ranges::find(format::all_formats(), "json", &format::Format::name)
        ->framer(request_.settings, {}, saved);
  };
}

bool SchemaRegistry::want_schemas_of(const Messages& messages) {
  for (const format::Frame& frame : messages.frames) {
    if (frame.bytes.empty() || !frame.fault.empty() || frame.bytes.size() > largest_message_)
      continue;
    if (const auto id = decoder_.unknown_schema(frame.bytes)) wanted_.insert(*id);
  }
  return is_busy();
}

void SchemaRegistry::advance() {
  if (Clock::now() < not_before_) return;
  try {
    while (is_busy() && fetch(*wanted_.begin())) {
      wanted_.erase(wanted_.begin());
      source_.reset();
      trouble_.reset();
      failures_ = 0;
    }
  } catch (const Down& down) {
    source_.reset();
    trouble_ = "could not get schema " + std::to_string(*wanted_.begin()) +
               " from the registry: " + down.what();
    not_before_ = Clock::now() + retry_delay(failures_++, down.at_least());
  }
}

Wait SchemaRegistry::wait() const { return source_ ? source_->wait() : Wait{not_before_}; }

// Returns whether the decoder now knows it.
bool SchemaRegistry::fetch(std::uint32_t id) {
  if (!source_) {
    request_.settings.values["url"] = "schemas/ids/" + std::to_string(id);
    source_ = http_.source(request_, {});
  }
  Messages answer;
  source_->read(answer);
  if (answer.frames.empty()) {
    if (source_->health().is_up) throw Down("the answer is empty");
    return false;
  }
  const format::Frame& frame = answer.frames[0];
  if (frame.bytes.size() > kLargestAnswer) throw Down("the answer is larger than 16 MB");
  const bool is_missing = frame.bytes.data() == nullptr;
  // Such as a page for logging in, which says nothing against the messages.
  if (!is_missing &&
      !frame.bytes.substr(0, frame.bytes.find_first_not_of(" \t\r\n") + 1).ends_with('{'))
    throw Down("the answer is not a JSON object");
  decoder_.learn_schema(id, is_missing ? std::nullopt : std::optional(frame.bytes));
  return true;
}

}  // namespace weir::connector
