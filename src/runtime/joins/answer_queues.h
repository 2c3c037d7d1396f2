// What became of each row that is still there: for each row image, a queue of answers, and in each
// answer the images of any number of outputs. It is a table with a write-back cache.
//
// A queue is a run of chunks under the hash of the row's image, in the order of their serials. A
// chunk is a version, and then items: an output's length plus 1 and its bytes, or a 0 that ends an
// answer. So neither many equal rows nor a huge answer need be in memory at once.
#pragma once

#include <optional>

#include "engine/memory.h"
#include "pg/rows.h"
#include "runtime/operator.h"
#include "runtime/row_image.h"

extern "C" {
#include "storage/itemptr.h"
}

namespace weir::runtime {

// After flush(), or if a method throws, it must be discarded.
class AnswerQueues {
 public:
  AnswerQueues(const char* storage, int table);

  // An output, or none for the end of an answer.
  using Item = std::optional<std::string_view>;

  void put(std::string_view row, Item item);

  // Takes the oldest, which is good until the next call. An empty queue gives an end.
  Item take(std::string_view row);

  // Makes it cheaper to take from these, as far as that fits the memory.
  void prefetch(const std::string_view* images, engine::Selection rows, std::size_t most_bytes);

  void flush(engine::Arena& arena);

  [[nodiscard]] std::size_t bytes() const { return memory_.bytes(); }

 private:
  struct Items {
    std::pmr::string bytes;
    std::size_t taken = 0;

    [[nodiscard]] std::string_view rest() const { return std::string_view(bytes).substr(taken); }
  };
  struct Queue {
    explicit Queue(std::pmr::memory_resource* memory)
        : head{std::pmr::string(memory)}, tail{std::pmr::string(memory)} {}

    Items head;  // of the last chunk that was read
    ItemPointerData place = {};
    int64 serial = engine::kDawn;
    bool has_chunks = true;  // after that one, perhaps
    Items tail;              // not yet written
  };
  class Chunks;

  engine::GroupId queue_of(std::string_view row);
  void read_next_chunk(engine::GroupId id, pg::OrderedScan& scan);
  [[nodiscard]] pg::OrderedScan open_scan() const;

  Oid table_ = InvalidOid;
  Oid index_ = InvalidOid;
  engine::CountedMemory memory_;
  ImageSet rows_{&memory_};
  std::pmr::vector<Queue> queues_{&memory_};
  std::pmr::vector<ItemPointerData> spent_{&memory_};
  pg::OwnedContext garbage_{"pg_weir answers"};
};

}  // namespace weir::runtime
