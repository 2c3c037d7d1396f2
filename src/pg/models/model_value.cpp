#include "pg/models/model_value.h"

#include <xxhash.h>

#include <list>
#include <map>
#include <tuple>

#include "pg/rows.h"
#include "pg/utf8.h"
#include "pg/value_type.h"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace weir::pg {
namespace {

using engine::models::Model;
using engine::models::ModelError;

constexpr std::uint8_t kModelVersion = 1;
constexpr std::size_t kModelHeaderBytes = 1 + sizeof(XXH128_hash_t);

XXH128_hash_t read_digest(engine::ByteReader& in) {
  if (in.fixed<std::uint8_t>() != kModelVersion)
    throw engine::CorruptData("a model has an unknown version");
  return in.fixed<XXH128_hash_t>();
}

SharedModel compile_document(std::string_view utf8) {
  const auto recode = [](std::string_view text) {
    return std::string(call([&] { return from_utf8(text); }));
  };
  return with_model_errors([&] {
    return std::make_shared<const Model>(
        utf8, GetDatabaseEncoding() == PG_UTF8 ? nullptr : engine::models::Recode(recode));
  });
}

class ModelCache {
 public:
  // The hash is no cryptographic one, so roles and relations do not share their entries.
  using Key = std::tuple<Oid, Oid, std::uint64_t, std::uint64_t>;

  SharedModel find(const Key& key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->model;
  }

  void add(const Key& key, const SharedModel& model, std::size_t document_bytes) {
    std::list<Entry> added{{key, model, document_bytes + kBytesOfAnyModel}};
    places_.emplace(key, added.begin());
    bytes_ += added.front().bytes;
    entries_.splice(entries_.begin(), added);
    for (auto each = entries_.end(); bytes_ > kMostBytes && each != entries_.begin();) {
      if ((--each)->model.use_count() > 1) continue;
      bytes_ -= each->bytes;
      places_.erase(each->key);
      each = entries_.erase(each);
    }
  }

 private:
  static constexpr std::size_t kMostBytes = std::size_t{32} << 20U;
  static constexpr std::size_t kBytesOfAnyModel = 2048;

  struct Entry {
    Key key;
    SharedModel model;
    std::size_t bytes;
  };

  std::list<Entry> entries_;  // the latest to be used first
  std::map<Key, std::list<Entry>::iterator> places_;
  std::size_t bytes_ = 0;
};

ModelCache model_cache;

}  // namespace

Datum model_value(std::string_view utf8) {
  std::string bytes;
  engine::ByteWriter out(bytes);
  out.fixed(kModelVersion);
  out.fixed(XXH3_128bits(utf8.data(), utf8.size()));
  out.raw(utf8);
  return call([&] { return bytea_datum(bytes).value; });
}

std::string_view document_of(Datum value) {
  engine::ByteReader in(call([&] { return bytes_of(value); }));
  const XXH128_hash_t digest = read_digest(in);
  const std::string_view document = in.raw(in.remaining());
  if (XXH128_isEqual(digest, XXH3_128bits(document.data(), document.size())) == 0)
    throw engine::CorruptData("a model's checksum is wrong");
  return document;
}

SharedModel compiled_model(Datum value, Oid origin) {
  const auto head = [&] {
    return PointerGetDatum(PG_DETOAST_DATUM_SLICE(value, 0, kModelHeaderBytes));
  };
  engine::ByteReader in(engine::payload(is_toasted(value) ? call(head) : value));
  const XXH128_hash_t digest = read_digest(in);
  const ModelCache::Key key{GetUserId(), origin, digest.low64, digest.high64};
  SharedModel model = model_cache.find(key);
  if (model == nullptr) {
    const std::string_view document = document_of(value);
    model = compile_document(document);
    model_cache.add(key, model, document.size());
  }
  return model;
}

void check_document(std::string_view utf8) { compile_document(utf8); }

void throw_as_server_error(const ModelError& error) {
  constexpr int kLongestMessage = 1000;
  int sqlstate = ERRCODE_INVALID_PARAMETER_VALUE;
  if (error.kind() == ModelError::Kind::kMalformed) sqlstate = ERRCODE_INVALID_XML_DOCUMENT;
  if (error.kind() == ModelError::Kind::kLimit) sqlstate = ERRCODE_PROGRAM_LIMIT_EXCEEDED;
  if (error.kind() == ModelError::Kind::kUnsupported) sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED;
  call([&] {
    const char* message = error.what();
    const auto length = static_cast<int>(strnlen(message, 2 * std::size_t{kLongestMessage}));
    ereport(ERROR, errcode(sqlstate),
            errmsg("%.*s", pg_mbcliplen(message, length, kLongestMessage), message),
            sqlstate == ERRCODE_FEATURE_NOT_SUPPORTED
                ? errhint("Export the model without it. The manual's page on models lists what is "
                          "supported.")
                : 0);
  });
  pg_unreachable();
}

}  // namespace weir::pg
