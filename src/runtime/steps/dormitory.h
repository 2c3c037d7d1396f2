// The dormant queries of one stream: those with a gate that have read all before one offset. They
// have no part in steps. A *scout* reads on for them all, and finds those that an event concerns.
// It also wakes those whose owners may have lost a privilege, as even silence would tell them
// something.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/gate_index.h"
#include "runtime/steps/task.h"
#include "stream/sequencer.h"

namespace weir::runtime {

// Whether the query's owner may read all of the stream. Raises.
bool owner_may_read(Oid view, Oid stream);

class Dormitory {
 public:
  explicit Dormitory(catalog::Offset start) : offset(start) {}

  void admit(const Task& task);
  void release(Oid view);  // its gate stays in the index, as it is likely to come back
  void forget(Oid view);

  [[nodiscard]] bool is_empty() const { return sleepers_ == 0; }
  [[nodiscard]] std::vector<Oid> sleepers() const;

  // In a transaction. Reads towards the head, for a limited time. The caller acts on the report.
  struct Report {
    std::vector<Oid> concerned;
    catalog::Offset offset;
    stream::Place reached;
  };
  Report scout(const stream::StreamLog& log, stream::Place head);

  catalog::Offset offset;
  stream::Place reached;  // as in Task
  int priority = 0;       // no sleeper has a higher one
  std::optional<catalog::Offset> stored_floor;
  std::optional<pg::RelationLock> awaited;

 private:
  struct Bed {
    engine::Gate gate;
    plan::Occasions occasions = 0;
    bool reads_directly = false;
    bool is_taken = false;
    std::uint32_t number = 0;  // in the index
  };

  void make_index();
  std::vector<Oid> find_doubtful(Oid stream);
  void set_taken(Bed& bed, bool is_taken);

  std::map<Oid, Bed> beds_;
  Dependencies privileges_;  // the relations through which its queries read
  std::size_t sleepers_ = 0;
  plan::Occasions heeded_ = 0;  // by any in the index
  std::unique_ptr<engine::GateIndex> index_;
  std::vector<Oid> indexed_;
};

}  // namespace weir::runtime
