// MATCH_RECOGNIZE on a table. The server sorts, so there is one partition at a time.

#include "pg/nodes.h"
#include "runtime/functions/plain_operator.h"
#include "runtime/patterns/pattern_search.h"

namespace weir::runtime {
namespace {

plan::PatternCall read_call(Node* level) {
  return pg::call([&] {
    const plan::PatternCall call = plan::read_pattern(pg::as<Query>(level));
    if (call.within && call.order.empty()) {
      ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
              errmsg("WITHIN needs an ORDER BY that begins with a timestamp or a date"));
    }
    return call;
  });
}

class PlainPattern final : public PlainOperator, private PatternSink {
 public:
  PlainPattern(const PlainPlan& plan, PlainResult& result)
      : call_(read_call(plan.what)),
        images_(plan.inputs),
        result_(result),
        search_(call_, images_.types(), nullptr, *this, workspace_, fallbacks_) {}

  std::unique_ptr<Group> begin_group() override { return std::make_unique<Partition>(*this); }

 private:
  class Partition final : public Group {
   public:
    explicit Partition(PlainPattern& owner) : owner_(owner) {}

    void add(Values inputs) override {
      owner_.arena_.reset();
      state_.rows.append(owner_.images_.write(inputs, owner_.arena_));
      ++state_.ready;
      owner_.search_.run(state_, {});
    }

    void finish() override { owner_.search_.run(state_, {.has_ended = true}); }

   private:
    PlainPattern& owner_;
    PatternPartition state_;
  };

  void add(Values results) override { result_.add(results); }

  plan::PatternCall call_;
  PlainImages images_;
  PlainResult& result_;
  pg::Workspace workspace_;
  std::vector<std::string> fallbacks_;
  PatternSearch search_;
  engine::Arena arena_;
};

}  // namespace

std::unique_ptr<PlainOperator> make_plain_pattern(const PlainPlan& plan, PlainResult& result) {
  return std::make_unique<PlainPattern>(plan, result);
}

}  // namespace weir::runtime
