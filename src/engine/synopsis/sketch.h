// Summaries of many rows in bounded memory, which can be merged and stored. This is what they have
// in common; each other header of this folder is one of them.
//
// A sketch is a function of its inputs and of the order of its merges, with no randomness of its
// own: the engine takes a result back by computing it again.
#pragma once

#include <array>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "engine/aggregates/aggregate.h"

namespace weir::engine {

// The fault is the caller's, and not that of stored bytes.
class SketchError : public std::runtime_error {
 public:
  enum class Cause : std::uint8_t { kParameter, kValue, kUnlike };
  SketchError(Cause cause, const std::string& message) : runtime_error(message), cause(cause) {}
  Cause cause;
};

// A row's value in the form that is kept, or nothing for a null. Most rows are never asked for.
class KeptValues {
 public:
  virtual ~KeptValues() = default;
  virtual std::optional<std::string_view> of(Row row) = 0;  // good until the next call
};

// The order of keys whose bytes do not give it.
class KeyOrder {
 public:
  virtual ~KeyOrder() = default;
  virtual int compare(std::string_view left, std::string_view right) = 0;
};

// The arrays are by row. Each sketch says which members it reads.
struct SketchInput {
  const std::uint64_t* hashes = nullptr;
  std::array<const Word*, 2> words = {};
  const std::string_view* keys = nullptr;
  KeyOrder* order = nullptr;  // null if the keys' bytes give it
  KeptValues* values = nullptr;
};

using SketchParameters = std::array<double, 2>;

struct ParameterRule {
  const char* name = nullptr;  // null if the sketch has no such parameter
  double least = 0;
  double most = 0;
  double usual = 0;
  bool is_whole = true;

  [[nodiscard]] bool admits(double value) const;
  void check(double value) const;  // throws SketchError
};

class Sketch;
struct SketchKind;

struct SketchDeleter {
  void operator()(Sketch* sketch) const;
};
using SketchPtr = std::unique_ptr<Sketch, SketchDeleter>;

// Only sketches of one shape can be merged.
struct SketchShape {
  const SketchKind* kind = nullptr;
  SketchParameters parameters = {};
  std::string_view family = {};  // of the hashed values, in printable ASCII: see check_family()
};

struct SketchKind {
  // The numbers are stored.
  enum class Tag : std::uint8_t {
    kHyperLogLog = 1,
    kTDigest = 2,
    kCountMin = 3,
    kBloom = 4,
    kReservoir = 5,
    kHistogram = 6,
    kWavelet = 7,
    kPercentile = 8,
    kFrequentItems = 9,
    kDecayedMean = 10,
    kFirst = 11,
    kLast = 12,
  };

  Tag tag;
  const char* name;
  std::array<ParameterRule, 2> rules;
  std::size_t size;
  Sketch* (*construct)(void* place, const SketchShape&, std::pmr::memory_resource*);

  // Adds each row to the sketch of its group, which exists. No weight is negative.
  void (*update)(const SketchPtr* sketches, const AggregateInput& rows, const SketchInput& input);

  [[nodiscard]] SketchParameters usual() const { return {rules[0].usual, rules[1].usual}; }
};

// All that it holds comes from its memory resource, so releasing that is as good as destroying it.
// After an exception it must be discarded.
class Sketch {
 public:
  Sketch(const SketchShape& shape, std::pmr::memory_resource* memory)
      : kind_(shape.kind), parameters_(shape.parameters), family_(shape.family, memory) {}
  Sketch(const Sketch&) = delete;
  Sketch& operator=(const Sketch&) = delete;
  virtual ~Sketch() = default;

  [[nodiscard]] SketchShape shape() const { return {kind_, parameters_, family_}; }
  [[nodiscard]] const SketchParameters& parameters() const { return parameters_; }
  [[nodiscard]] std::pmr::memory_resource* memory() const {
    return family_.get_allocator().resource();
  }

  // Values of different families hash differently though they may compare equal, as a date and a
  // timestamp can. Throws SketchError unless this is the sketch's own.
  void check_family(std::string_view family) const;

  // `later` has the same shape.
  virtual void merge(const Sketch& later) = 0;
  virtual void merge_by(const Sketch& later, KeyOrder* /*order*/) { merge(later); }

  // load() fills a new sketch from what either of the others wrote. publish() is for a value that
  // users get, which may be smaller and less exact than the state.
  virtual void save(ByteWriter& out) = 0;
  virtual void publish(ByteWriter& out) { save(out); }
  virtual void load(ByteReader& in) = 0;

 private:
  const SketchKind* kind_;
  SketchParameters parameters_;
  std::pmr::string family_;
};

// These throw SketchError. A null pointer stands for no rows.
SketchPtr make_sketch(const SketchShape& shape, std::pmr::memory_resource* memory);
void check_parameters(const Sketch& sketch, const SketchParameters& parameters);
void merge_sketch(SketchPtr& into, const Sketch& later, std::pmr::memory_resource* memory,
                  KeyOrder* order = nullptr);

// The stored form is a version, the kind's tag, its parameters as doubles, the family after its
// length, and what the sketch writes. No sketch is a single zero. The loader throws CorruptData,
// and allocates no more than a fixed multiple of the bytes that it is given.
void save_sketch(Sketch* sketch, ByteWriter& out);
SketchPtr load_sketch(ByteReader& in, std::pmr::memory_resource* memory);

// A value of a sketch's SQL type is that form with a checksum (engine/seal.h).
std::string publish_sketch(Sketch& sketch);
SketchPtr read_published(std::string_view bytes, const SketchKind& kind,
                         std::pmr::memory_resource* memory);

}  // namespace weir::engine
