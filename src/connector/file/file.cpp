// The connector `file`: follows the files that a pattern matches, as they grow and are rotated.
//
// A file is known by its inode and by a hash of what has been read of it, not by its name. So one
// that is renamed is read to its end, and one that is truncated or replaced is read from its start.

#include <algorithm>
#include <array>
#include <list>
#include <map>
#include <set>
#include <utility>

#include "connector/file/followed_file.h"
#include "connector/json_text.h"
#include "connector/percent_coding.h"
#include "connector/registry.h"

namespace weir::connector {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostOpenFiles = 16;

// After so long unchanged, a file that has been rotated away is taken to be complete, and users are
// told of one that ends in the middle of a message.
constexpr auto kQuietTime = 5s;

constexpr std::array kFileOptions{
    Option{.name = "directory", .place = Option::Place::kServer, .is_required = true},
    Option{.name = "path", .is_required = true},
    Option{.name = "poll_interval", .type = Option::Type::kDuration, .otherwise = "100 ms"},
    Option{.name = "line_timeout", .type = Option::Type::kDuration}};
constexpr std::array kFileMetadata{Metadata::kSource, Metadata::kOffset};

// A name, like a framer's state, can have any bytes.
std::string json_bytes(std::string_view bytes) { return json_string(percent_encoded(bytes, "%")); }

// Such as app.log.1 or app.log-20300131, for app.log.
bool is_rotation_of(std::string_view name, std::string_view other) {
  return other.size() > name.size() + 1 && other.starts_with(name) &&
         other.substr(name.size()).find_first_of(".-_") == 0 &&
         other.find_first_not_of("0123456789.-_", name.size()) == std::string_view::npos;
}

// What editors and `sed -i.bak` rename a file to, before they write it anew.
bool is_backup_of(std::string_view name, std::string_view other) {
  if (!other.starts_with(name)) return false;
  other.remove_prefix(name.size());
  return other.ends_with('~') || other == ".bak";
}

class FileSource final : public Source {
 public:
  FileSource(const Stream& stream, std::string_view position)
      : stream_(stream),
        folder_(stream.settings.text("directory")),
        pattern_(pattern_under(stream.settings.text("directory"), stream.settings.text("path"))),
        interval_(stream.settings.number("poll_interval")) {
    if (stream.settings.find("line_timeout"))
      line_timeout_ = std::chrono::microseconds(stream.settings.number("line_timeout"));
    if (!position.empty()) load(stream.flatten(position));
  }

  void read(Messages& messages) override {
    if (Clock::now() >= next_look_) look(messages.losses);
    for (Tracked& each : files_) {
      const bool is_last = each.file.has_rest() && may_end(each);
      if (each.misses > 0 || (!each.file.has_unread() && !is_last)) continue;
      keep_open(each);
      if (!each.file.read(folder_, messages, is_last))
        next_look_ = std::min(next_look_, Clock::now() + 1ms);
      for (format::Frame& frame : messages.frames) {
        if (is_last && !line_timeout_)
          frame.fault = "the file was rotated in the middle of this message";
      }
      return;
    }
  }

  [[nodiscard]] std::string position() const override {
    std::string json = position_head() + ", \"path\": " + json_bytes(pattern_) + ", \"files\": [";
    for (const Tracked& each : files_) {
      const FilePlace& place = each.file.place();
      json += std::string(&each == &files_.front() ? "" : ", ") +
              "{\"name\": " + json_bytes(place.status.name) +
              ", \"id\": " + std::to_string(place.status.id) +
              ", \"size\": " + std::to_string(place.status.size) +
              ", \"offset\": " + std::to_string(place.offset) +
              ", \"check\": " + std::to_string(place.check) +
              ", \"format\": " + json_bytes(place.framer) + '}';
    }
    return json + "]}";
  }

  Wait wait() override {
    const bool has_more = std::ranges::any_of(
        files_, [](const Tracked& each) { return each.misses == 0 && each.file.has_unread(); });
    return {has_more ? Clock::time_point() : next_look_};
  }

  Health health() override {
    Health health{.is_up = true, .lag = 0};
    if (files_.empty()) health.notice = "no file matches \"" + pattern_ + '"';
    for (const Tracked& each : files_) {
      *health.lag += each.file.status().size - each.file.place().offset;
      if (each.file.has_rest() && is_quiet(each)) {
        health.notice = "file \"" + each.file.status().name +
                        "\" ends in the middle of a message; if it lacks only its last line break, "
                        "set the option line_timeout";
      }
    }
    if (has_strays_)
      health.trouble =
          "a match of \"" + pattern_ + "\" leads outside the server's directory, and is not read";
    return health;
  }

 private:
  struct Tracked {
    FollowedFile file;
    Clock::time_point changed_at = Clock::now();
    std::int64_t size = 0;  // since then
    bool is_matched = true;
    bool has_name = true;
    int misses = 0;  // looks in a row that have not found it
  };

  // What one look has found. Listings are made only if they are needed.
  struct Sight {
    std::map<std::uint64_t, FileStatus> matches;
    std::set<std::uint64_t> taken;
    std::map<std::string, std::vector<FileStatus>> listings;
  };

  void load(const Settings& position) {
    const bool is_same_path = percent_decoded(position.text("path")) == pattern_;
    for (int i = 0;; ++i) {
      const auto part = [&](const char* name) {
        return position.find("files/" + std::to_string(i) + '/' + name);
      };
      if (!part("name")) break;
      const auto number = [&](const char* name) { return std::stoll(part(name).value()); };
      const FileStatus status{percent_decoded(*part("name")), std::stoull(part("id").value()),
                              number("size")};
      files_.push_back({{{status, number("offset"), std::stoull(part("check").value()),
                          percent_decoded(part("format").value())},
                         stream_}});
    }
    if (is_same_path) return;
    const std::vector<FileStatus> matches = folder_.match(pattern_).files;
    files_.remove_if([&](const Tracked& each) {
      return std::ranges::count(matches, each.file.status().id, &FileStatus::id) == 0;
    });
  }

  const std::vector<FileStatus>& neighbours(Sight& sight, const std::string& name) const {
    const auto [listing, is_new] = sight.listings.try_emplace(name.substr(0, name.rfind('/') + 1));
    if (is_new) listing->second = folder_.neighbours(name);
    return listing->second;
  }

  void look(std::vector<std::string>& losses) {
    looked_at_ = Clock::now();
    const Folder::Matches found = folder_.match(pattern_);
    has_strays_ = found.has_strays;
    Sight sight;
    for (const FileStatus& file : found.files) sight.matches.emplace(file.id, file);

    // Files that are where they were go first, so that none is taken for another's copy.
    for (Tracked& each : files_) each.misses = find_itself(each, sight) ? 0 : each.misses + 1;
    for (Tracked& each : files_) {
      if (each.misses > 0 && find_elsewhere(each, sight)) each.misses = 0;
      const FileStatus& status = each.file.status();
      if (std::exchange(each.size, status.size) != status.size) each.changed_at = looked_at_;
      each.is_matched = sight.matches.contains(status.id);
    }
    const bool is_settled = forget_missing(losses);
    if (is_settled) {
      for (const auto& [name, since] : std::exchange(rotated_, {}))
        add_rotations(name, since, sight);
      for (const FileStatus& file : found.files) {
        if (!sight.taken.contains(file.id) && !is_being_copied_to(file) && !resume_in(file, sight))
          files_.push_back({{{file}, stream_}});
      }
    }
    // Looking at many files must leave time to read them.
    const Clock::time_point now = Clock::now();
    next_look_ = is_settled ? now + std::max<Clock::duration>(interval_, 10 * (now - looked_at_))
                            : now + 1ms;
  }

  bool take(Tracked& each, const FileStatus& candidate, Sight& sight) {
    const std::string name = each.file.status().name;
    if (sight.taken.contains(candidate.id) || !each.file.move_to(folder_, candidate)) return false;
    sight.taken.insert(candidate.id);
    if (is_rotation_of(name, candidate.name)) rotated_[name] = candidate.changed;
    each.has_name = true;
    return true;
  }

  bool find_itself(Tracked& each, Sight& sight) {
    const FileStatus status = each.file.status();
    if (const auto match = sight.matches.find(status.id); match != sight.matches.end())
      return take(each, match->second, sight);
    const std::vector<FileStatus>& listing = neighbours(sight, status.name);
    const auto renamed = std::ranges::find(listing, status.id, &FileStatus::id);
    return renamed != listing.end() && take(each, *renamed, sight);
  }

  // Under its name, as after a restore or an editor's saving; as the copy that was made before it
  // was truncated; or, without a name, through its descriptor.
  bool find_elsewhere(Tracked& each, Sight& sight) {
    const FileStatus status = each.file.status();
    const std::vector<FileStatus>& listing = neighbours(sight, status.name);
    if (each.file.place().offset > 0) {
      for (auto other = listing.rbegin(); other != listing.rend(); ++other) {
        if ((other->name == status.name || is_rotation_of(status.name, other->name)) &&
            take(each, *other, sight))
          return true;
      }
    }
    each.has_name = false;
    return !sight.matches.contains(status.id) && each.file.stay_open(folder_);
  }

  // A listing can miss a file that is being renamed, so a file is given up only at the second miss.
  // Returns whether none is in doubt.
  bool forget_missing(std::vector<std::string>& losses) {
    files_.remove_if([&](const Tracked& each) {
      const std::int64_t unread = each.file.status().size - each.file.place().offset;
      if (each.misses < 2 && (each.misses > 0 || each.has_name || unread > 0 || !is_quiet(each)))
        return false;
      if (unread > 0) {
        losses.push_back("file \"" + each.file.status().name +
                         "\" was removed or overwritten with at least " + std::to_string(unread) +
                         " bytes unread");
      }
      std::erase(open_, &each);
      return true;
    });
    return std::ranges::none_of(files_, &Tracked::misses);
  }

  // It may have been rotated several times since the last look.
  void add_rotations(const std::string& name, std::int64_t since, Sight& sight) {
    for (const FileStatus& file : neighbours(sight, name)) {
      if (file.changed > since && is_rotation_of(name, file.name) &&
          sight.taken.insert(file.id).second)
        files_.push_back({.file = {{file}, stream_}, .is_matched = false});
    }
  }

  // Returns whether `file` goes on where its backup was left.
  bool resume_in(const FileStatus& file, Sight& sight) {
    for (Tracked& each : files_) {
      if (each.is_matched || !is_backup_of(file.name, each.file.status().name) ||
          !take(each, file, sight))
        continue;
      each.is_matched = true;
      each.changed_at = looked_at_;
      return true;
    }
    return false;
  }

  // Rotation by copying makes the copy before it truncates the file.
  [[nodiscard]] bool is_being_copied_to(const FileStatus& other) const {
    return std::ranges::any_of(files_, [&](const Tracked& each) {
      return is_rotation_of(each.file.status().name, other.name) &&
             each.file.begins_like(folder_, other);
    });
  }

  // These go by the last look, since the file may have grown after it.
  [[nodiscard]] bool is_quiet(const Tracked& each) const {
    return looked_at_ - each.changed_at > kQuietTime;
  }

  [[nodiscard]] bool may_end(const Tracked& each) const {
    if (line_timeout_) return looked_at_ - each.changed_at > *line_timeout_;
    return !each.is_matched && is_quiet(each);
  }

  // An open file can be read to its end even if it is removed.
  void keep_open(Tracked& each) {
    std::erase(open_, &each);
    open_.push_back(&each);
    if (open_.size() <= kMostOpenFiles) return;
    open_.front()->file.close();
    open_.erase(open_.begin());
  }

  const Stream& stream_;
  Folder folder_;
  std::string pattern_;
  std::chrono::microseconds interval_;
  std::optional<std::chrono::microseconds> line_timeout_;

  std::list<Tracked> files_;    // in the order in which they are read
  std::vector<Tracked*> open_;  // the one that was read last is last
  // The names that files have just been rotated away from, and when those were last written.
  std::map<std::string, std::int64_t> rotated_;
  Clock::time_point looked_at_;
  Clock::time_point next_look_;
  bool has_strays_ = false;
};

}  // namespace

const Connector kFileConnector{
    .reach = Connector::Reach::kFiles,
    .options = kFileOptions,
    .metadata_in = kFileMetadata,
    .check_server =
        [](const Settings& settings) {
          if (!settings.text("directory").starts_with('/'))
            throw BadSetting("the option \"directory\" must be an absolute path");
        },
    .check_stream = [](const Settings& settings,
                       bool) { pattern_under(settings.text("directory"), settings.text("path")); },
    .source = [](const Stream& stream, std::string_view position) -> std::unique_ptr<Source> {
      return std::make_unique<FileSource>(stream, position);
    }};

}  // namespace weir::connector
