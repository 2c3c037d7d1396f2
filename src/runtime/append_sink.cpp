#include <stdexcept>

#include "runtime/sinks.h"
#include "runtime/table_writer.h"

namespace weir::runtime {
namespace {

// It keeps nothing in memory, so a rollback undoes all that it did.
class AppendSink final : public Sink {
 public:
  explicit AppendSink(Context& context) : Sink(context, "output") {
    for (const plan::Output& output : context.plan->outputs)
      outputs_.push_back(compile(output.expression));
    description_.state = "a row for each event, until TRUNCATE";
  }

  void begin_step() override {
    table_ = pg::call([&] { return find_table(context_.storage, context_.layout->result); });
  }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    if (batch.weights != nullptr)
      throw std::logic_error("an append-only result takes no weighted rows");
    write_rows(table_, evaluate_all(outputs_, batch, batch.selection, arena), batch.selection,
               nullptr);
    changed = true;
  }

 private:
  engine::Expressions outputs_;
  Oid table_ = InvalidOid;
};

}  // namespace

std::unique_ptr<Sink> make_append_sink(Context& context) {
  return std::make_unique<AppendSink>(context);
}

}  // namespace weir::runtime
