// Connectors: what carries messages between a stream and an outside system. This is all that one
// has to implement; runtime/connectors has the worker that drives them.
//
// A file in modules/ is built as a library of its own, which is loaded only where it is used. It
// defines weir_connector(), sees nothing of the server, and can call only inline code of ours.
// Signals are blocked while it runs, and so in any thread that it starts.
//
// One process serves many streams, so no method may wait for the peer, not even a destructor. Each
// may throw. The object is then destroyed, as it is if a transaction fails, and after a while
// another is opened at the last position that was committed. A process ends without destructors.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "format/format.h"

namespace weir::connector {

using Clock = std::chrono::steady_clock;
using format::BadSetting;
using format::Option;
using format::Settings;

// The peer cannot be reached, or refuses. what() is shown to users, so it has no secret.
class Down : public std::runtime_error {
 public:
  explicit Down(const std::string& cause, Clock::duration at_least = {})
      : std::runtime_error(cause), at_least_(at_least) {}

  // How long the peer has asked to be left alone.
  [[nodiscard]] Clock::duration at_least() const { return at_least_; }

 private:
  Clock::duration at_least_;
};

struct Header {
  std::string_view name;
  std::string_view value;  // null without data()
};

// What a column with the option `metadata` can hold. Strings without data() are null.
struct Metadata {
  enum Kind : std::uint8_t { kSource, kPartition, kOffset, kTimestamp, kKey, kHeaders };

  std::string_view source = {};  // the topic, the file or the URL
  std::optional<std::int32_t> partition = {};
  std::optional<std::int64_t> offset = {};
  std::optional<std::int64_t> timestamp = {};  // in microseconds of the Unix epoch
  std::string_view key = {};
  std::span<const Header> headers = {};
};

// Two arrays of the same length. A frame without data(), such as a tombstone, is an event that has
// only its metadata. One that is larger than max_message_size becomes a dead letter.
struct Messages {
  std::vector<format::Frame> frames;
  std::vector<Metadata> metadata;

  // What the source can no longer give, in words. Each is a dead letter and a warning.
  std::vector<std::string> losses;

  // The next that are read must commit with these.
  bool is_unfinished = false;
};

// When to call a connector again: at that time, or once one of the sockets is ready.
struct Wait {
  struct Socket {
    int descriptor = -1;
    bool to_read = true;
    bool to_write = false;
  };
  Clock::time_point until = Clock::time_point::max();
  std::vector<Socket> sockets = {};
};

struct Health {
  bool is_up = false;  // the peer has answered

  // For a connector that tries again by itself: why it is down.
  std::optional<std::string> trouble = {};

  // What a source has yet to read, in messages or for a file in bytes.
  std::optional<std::int64_t> lag = {};

  // What a user who wonders at a missing event should know, although nothing is down.
  std::optional<std::string> notice = {};
};

class Link {
 public:
  virtual ~Link() = default;

  [[nodiscard]] virtual Wait wait() = 0;
  [[nodiscard]] virtual Health health() = 0;
};

class Source : public Link {
 public:
  // Adds what has come, up to about 4,096 messages or 1 MB, to empty `messages`. They are good
  // until the next call of read() or committed(). It may be called before its Wait is over.
  virtual void read(Messages& messages) = 0;

  // JSON, from which to go on after all that read() has given. It commits with those events, and
  // users see it. It begins with position_head(), of json_text.h.
  [[nodiscard]] virtual std::string position() const = 0;

  // All that read() has given is now durable.
  virtual void committed() {}
};

struct Outgoing {
  std::string_view id;  // the same whenever this event is sent, and no other's
  std::string_view bytes;
  Metadata metadata;
};

class Sink : public Link {
 public:
  // A message that the peer will never take. It becomes a dead letter.
  struct Refusal {
    std::int64_t message = 0;  // counting from 0 all that this object was given
    std::string cause;
  };

  // How many more it would take now.
  [[nodiscard]] virtual std::size_t room() const = 0;

  // Copies the message, to be delivered after those before it.
  virtual void send(const Outgoing& message) = 0;

  // Does what can be done now. Returns how many messages, from the first and without a gap, the
  // peer has acknowledged or refused, and adds those of the refusals that it has not yet reported.
  virtual std::int64_t advance(std::vector<Refusal>& refusals) = 0;
};

// What a connector may know of its stream. It outlives the Source or Sink.
struct Stream {
  // Beside the connector's own, these have max_message_size.
  Settings settings;

  // Letters and digits that no other stream has. They stay through a rename, a dump and a failover.
  std::string identity;

  std::string media_type;            // of its format
  std::vector<Metadata::Kind> uses;  // what its columns take or give

  // For a source whose bytes are not in messages. `saved` is as in format::Framer.
  std::function<std::unique_ptr<format::Framer>(std::string_view saved)> framer;

  // Set if the stream has an event_time, for a source that merges partitions. Gives each message's
  // latest event time in microseconds, or INT64_MIN if none would move the stream's clock.
  std::function<void(const Messages& messages, std::vector<std::int64_t>& times)> event_times;
  std::int64_t lateness = 0;

  // The server's JSON parser, for a position: the strings and numbers of a document by their paths,
  // such as "files/0/offset". A "/" in a key is not escaped.
  std::function<Settings(std::string_view json)> flatten;
};

struct Connector {
  // Who may define a server of it.
  enum class Reach : std::uint8_t { kDatabase, kFiles, kNetwork };

  Reach reach = Reach::kNetwork;
  std::span<const Option> options;
  std::span<const Metadata::Kind> metadata_in = {};
  std::span<const Metadata::Kind> metadata_out = {};

  // Throws BadSetting, and reaches no peer. A command has only some of the options: those of the
  // server, which check_server() gets, or those and the stream's. Either may be null.
  void (*check_server)(const Settings&) = nullptr;
  void (*check_stream)(const Settings&, bool is_out) = nullptr;

  // The position is empty at first. Null if the connector does not go that way.
  std::unique_ptr<Source> (*source)(const Stream&, std::string_view position) = nullptr;
  std::unique_ptr<Sink> (*sink)(const Stream&) = nullptr;

  // For one whose messages are in a form of its own, in place of the option `format`.
  const format::Format* format = nullptr;
};

}  // namespace weir::connector

extern "C" [[gnu::visibility("default")]] const weir::connector::Connector* weir_connector();
